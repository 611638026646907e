package monitor

import (
	"cmp"
	"errors"
	"os"
	"os/user"
	"path/filepath"

	"locktop/internal/present"
	"locktop/internal/safejson"
	"locktop/model"
)

// StateFolder is where locktop keeps what belongs to one login.
func StateFolder() string {
	home, _ := os.UserHomeDir()
	return filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state")), "locktop")
}

// KillLogPath is kills.log in that folder.
func KillLogPath() string { return filepath.Join(StateFolder(), "kills.log") }

func login() string {
	if account, err := user.Current(); err == nil {
		return account.Username
	}
	return os.Getenv("USER")
}

// Person is who runs this locktop, as login@host. Under sudo, that is who ran sudo.
func Person() string {
	host, _ := os.Hostname()
	return cmp.Or(os.Getenv("SUDO_USER"), login()) + "@" + host
}

func logKill(path string, kill model.Kill) error {
	entry := struct {
		By string `json:"by"`
		// Sudo is the person behind a shared account.
		Sudo string `json:"sudo_user,omitempty"`
		model.Kill
		Detail string `json:"detail"`
	}{Detail: present.Say(kill.Detail), By: login(), Sudo: os.Getenv("SUDO_USER"), Kill: kill}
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
