package redact

import (
	"reflect"
	"sync"

	"locktop/model"
)

// Apply returns a masked copy of any value of the model.
func Apply[T any](l Level, value T) T {
	if mask := maskerOf(reflect.TypeFor[T]()); mask != nil {
		mask(l, reflect.ValueOf(&value).Elem())
	}
	return value
}

// masker changes a value in place, after copying whatever it shares with the original.
type masker func(Level, reflect.Value)

var maskers sync.Map

func maskerOf(t reflect.Type) masker {
	mask, known := maskers.Load(t)
	if !known {
		mask, _ = maskers.LoadOrStore(t, compile(t, ""))
	}
	return mask.(masker)
}

// compile returns nil for a type that holds no text of the application's.
func compile(t reflect.Type, tag string) masker {
	switch {
	case t == reflect.TypeFor[model.SQL]():
		tag = "sql"
	case t == reflect.TypeFor[model.Lock]():
		return func(l Level, v reflect.Value) { l.lock(v.Addr().Interface().(*model.Lock)) }
	case t == reflect.TypeFor[model.Plan]():
		fields := compileStruct(t)
		return func(l Level, v reflect.Value) {
			l.planSteps(v.Addr().Interface().(*model.Plan))
			fields(l, v)
		}
	}
	switch t.Kind() {
	case reflect.String:
		if mask := byTag[tag]; mask != nil {
			return func(l Level, v reflect.Value) { v.SetString(mask(l, v.String())) }
		}
	case reflect.Struct:
		return compileStruct(t)
	case reflect.Slice:
		return ofSlice(compile(t.Elem(), tag))
	case reflect.Pointer:
		return ofPointer(compile(t.Elem(), tag))
	}
	return nil
}

func compileStruct(t reflect.Type) masker {
	var positions []int
	var masks []masker
	for i := range t.NumField() {
		if field := t.Field(i); field.IsExported() {
			if mask := compile(field.Type, field.Tag.Get("mask")); mask != nil {
				positions, masks = append(positions, i), append(masks, mask)
			}
		}
	}
	if masks == nil {
		return nil
	}
	return func(l Level, v reflect.Value) {
		for i, mask := range masks {
			mask(l, v.Field(positions[i]))
		}
	}
}

func ofSlice(element masker) masker {
	if element == nil {
		return nil
	}
	return func(l Level, v reflect.Value) {
		if v.Len() == 0 {
			return
		}
		clone := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		reflect.Copy(clone, v)
		for i := range clone.Len() {
			element(l, clone.Index(i))
		}
		v.Set(clone)
	}
}

func ofPointer(element masker) masker {
	if element == nil {
		return nil
	}
	return func(l Level, v reflect.Value) {
		if !v.IsNil() {
			clone := reflect.New(v.Type().Elem())
			clone.Elem().Set(v.Elem())
			element(l, clone.Elem())
			v.Set(clone)
		}
	}
}
