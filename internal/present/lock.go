package present

import (
	"strings"

	"locktop/model"
)

// keyWords is the key, marked when it is a guess.
func keyWords(l model.Lock) string {
	switch {
	case l.Hex != "":
		return "probably " + l.Key + " (hex " + l.Hex + ")"
	case l.Key == "":
		return "a row"
	}
	return l.Key
}

func gapWords(l model.Lock) string {
	if l.Key == model.Supremum {
		return "gap after the last row"
	}
	return "gap before " + keyWords(l)
}

var modeWords = map[string]string{
	"S": "shared", "X": "exclusive", "IS": "intention shared", "IX": "intention exclusive", "AUTO_INC": "auto-increment",
	"SHARED": "shared", "SHARED_HIGH_PRIO": "shared", "EXCLUSIVE": "exclusive", "INTENTION_EXCLUSIVE": "to write",
	"SHARED_READ": "to read", "SHARED_WRITE": "to write", "SHARED_WRITE_LOW_PRIO": "to write",
	"SHARED_UPGRADABLE": "to alter", "SHARED_NO_WRITE": "no writes by others",
	"SHARED_READ_ONLY": "LOCK TABLES READ", "SHARED_NO_READ_WRITE": "LOCK TABLES WRITE",
}

// modeOf is the mode as a person would say it: "exclusive, gap before id=10".
func modeOf(l model.Lock) string {
	base, _, _ := strings.Cut(l.Mode, ",")
	strength, known := modeWords[base]
	if !known {
		strength = strings.ToLower(base)
	}
	switch {
	case l.Kind != model.KindRow:
		return strength
	case l.Mode == "":
		return keyWords(l)
	case l.InsertIntention():
		return "insert into the " + gapWords(l)
	case l.InnoDB().GapOnly() || l.Key == model.Supremum:
		return strength + ", " + gapWords(l)
	case l.InnoDB().RecordOnly():
		return strength + ", " + keyWords(l)
	}
	return strength + ", " + keyWords(l) + " and the gap before it"
}

// LockBrief names the lock in a few columns: "stock id=1", "orders metadata".
func LockBrief(l model.Lock) string {
	name := l.Object
	if _, table, ok := strings.Cut(name, "."); ok && l.Kind != model.KindNamed {
		name = table
	}
	key := l.Key
	if l.Hex != "" {
		key += "?"
	}
	switch {
	case l.Kind == model.KindNamed:
		return "lock '" + name + "'"
	case l.Kind == model.KindCommitOrder:
		return "commit order"
	case l.Kind == model.KindGlobal:
		return "global read lock"
	case l.InnoDB().AutoInc():
		key = "auto-inc"
	case l.Kind == model.KindTable || l.Kind == model.KindCommit || l.Kind == model.KindBackup:
		key = string(l.Kind) + " lock"
	case l.Kind != model.KindRow || key == "":
		key = string(l.Kind)
	case l.Key == model.Supremum:
		key = "gap at end"
	case l.InsertIntention():
		key = "gap < " + key
	}
	return strings.TrimSpace(name + " " + key)
}

// where names the lock's object in full: "shop.orders (index by_user)".
func where(l model.Lock) string {
	text := l.Object
	if text == "" && l.Index != "" {
		text = "an unnamed table"
	}
	if l.Partition != "" {
		text += " partition " + l.Partition
	}
	if l.Index != "" {
		text += " (index " + l.Index + ")"
	}
	return text
}
