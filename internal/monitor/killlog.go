package monitor

import (
	"cmp"
	"errors"
	"os"
	"os/user"
	"path/filepath"

	"locktop/internal/safejson"
	"locktop/model"
)

// KillLogPath is kills.log in the user's state folder.
func KillLogPath() string {
	home, _ := os.UserHomeDir()
	return filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state")), "locktop", "kills.log")
}

func logKill(path string, kill model.Kill) error {
	entry := struct {
		By string `json:"by"`
		// Sudo is the person behind a shared account.
		Sudo string `json:"sudo_user,omitempty"`
		model.Kill
	}{By: os.Getenv("USER"), Sudo: os.Getenv("SUDO_USER"), Kill: kill}
	if account, err := user.Current(); err == nil {
		entry.By = account.Username
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(append(safejson.Marshal(entry, ""), '\n'))
	return errors.Join(err, file.Close())
}
