package paste

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
)

// stalked matches the files of pt-stalk that have evidence. Each begins with the time of its trigger.
var stalked = regexp.MustCompile(`^(\d{4}(?:_\d\d){5})-(processlist|innodbstatus[12]|transactions|lock-waits)$`)

const mostFiles = 100

// Files lists what to read of a path. Of pt-stalk's folder, that is the latest trigger's.
func Files(path string) (files []string, err error) {
	entries, err := os.ReadDir(path)
	if err != nil { // opening it says what is wrong with a file
		return []string{path}, nil //nolint:nilerr
	}
	latest := ""
	var all []string
	for _, entry := range entries {
		match, file := stalked.FindStringSubmatch(entry.Name()), filepath.Join(path, entry.Name())
		switch {
		case !entry.Type().IsRegular():
		case match == nil:
			all = append(all, file)
		case match[1] > latest:
			latest, files = match[1], []string{file}
		default:
			files = append(files, file)
		}
	}
	switch {
	case files != nil:
		return files, nil
	case len(all) > mostFiles:
		return nil, fmt.Errorf("%s has more than %d files, and is not a folder of pt-stalk's; name the files", path, mostFiles)
	case all == nil:
		return nil, errors.New(path + " has no file; name the evidence itself")
	}
	return all, nil
}
