package redact

import (
	"reflect"
	"sync"

	"locktop/model"
)

// Apply returns a masked copy of any value of the model.
func Apply[T any](m Masker, value T) T {
	if mask := walkerOf(reflect.TypeFor[T]()); mask != nil {
		mask(m, reflect.ValueOf(&value).Elem())
	}
	return value
}

// walker changes a value in place, after copying whatever it shares with the original.
type walker func(Masker, reflect.Value)

var walkers sync.Map

func walkerOf(t reflect.Type) walker {
	mask, known := walkers.Load(t)
	if !known {
		mask, _ = walkers.LoadOrStore(t, compile(t))
	}
	return mask.(walker)
}

// compile returns nil for a type that holds no text of the application's.
func compile(t reflect.Type) walker {
	switch t {
	case reflect.TypeFor[model.Reason](): // whose parts are reasons too
		return func(m Masker, v reflect.Value) { walkerOf(reflect.TypeFor[*model.Args]())(m, v.FieldByName("Args")) }
	case reflect.TypeFor[model.Lock]():
		return func(m Masker, v reflect.Value) { maskLock(m, v.Addr().Interface().(*model.Lock)) }
	case reflect.TypeFor[model.Snapshot]():
		fields := compileStruct(t)
		return func(m Masker, v reflect.Value) {
			v.Addr().Interface().(*model.Snapshot).KeepFacts()
			fields(m, v)
		}
	case reflect.TypeFor[model.Plan]():
		fields := compileStruct(t)
		return func(m Masker, v reflect.Value) {
			maskSteps(m, v.Addr().Interface().(*model.Plan))
			fields(m, v)
		}
	}
	switch t.Kind() {
	case reflect.String:
		if mask := byType[t]; mask != nil {
			return func(m Masker, v reflect.Value) { v.SetString(mask(m, v.String())) }
		}
	case reflect.Struct:
		return compileStruct(t)
	case reflect.Slice:
		return ofSlice(compile(t.Elem()))
	case reflect.Pointer:
		return ofPointer(compile(t.Elem()))
	}
	return nil
}

func compileStruct(t reflect.Type) walker {
	var positions []int
	var masks []walker
	for i := range t.NumField() {
		if field := t.Field(i); field.IsExported() {
			if mask := compile(field.Type); mask != nil {
				positions, masks = append(positions, i), append(masks, mask)
			}
		}
	}
	if masks == nil {
		return nil
	}
	return func(m Masker, v reflect.Value) {
		for i, mask := range masks {
			mask(m, v.Field(positions[i]))
		}
	}
}

func ofSlice(element walker) walker {
	if element == nil {
		return nil
	}
	return func(m Masker, v reflect.Value) {
		if v.Len() == 0 {
			return
		}
		clone := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		reflect.Copy(clone, v)
		for i := range clone.Len() {
			element(m, clone.Index(i))
		}
		v.Set(clone)
	}
}

func ofPointer(element walker) walker {
	if element == nil {
		return nil
	}
	return func(m Masker, v reflect.Value) {
		if !v.IsNil() {
			clone := reflect.New(v.Type().Elem())
			clone.Elem().Set(v.Elem())
			element(m, clone.Elem())
			v.Set(clone)
		}
	}
}
