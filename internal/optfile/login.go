package optfile

import (
	"crypto/aes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

func loginPath() string {
	if path := os.Getenv("MYSQL_TEST_LOGIN_FILE"); path != "" {
		return path
	}
	if runtime.GOOS == "windows" {
		return filepath.Join(os.Getenv("APPDATA"), "MySQL", ".mylogin.cnf")
	}
	return "~/.mylogin.cnf"
}

func (r *reader) loginFile() error {
	path := loginPath()
	data, mode, err := readLimited(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission), err == nil && len(data) == 0:
		return nil
	case err != nil:
		return err
	case mode&0o077 != 0 && runtime.GOOS != "windows":
		r.warn(path + " is ignored, because others can open it; run chmod 600 on it")
		return nil
	}
	text, ok := decrypt(data)
	if !ok {
		return fmt.Errorf("%s is damaged; make it again with mysql_config_editor", path)
	}
	return r.parse(path, text, 0)
}

// decrypt undoes mysql_config_editor: four unused bytes, a 20-byte key, then
// each line as a length and its AES-128-ECB blocks.
func decrypt(data []byte) ([]byte, bool) {
	const keyEnd = 4 + 20
	if len(data) < keyEnd {
		return nil, false
	}
	var key [aes.BlockSize]byte
	for i, b := range data[4:keyEnd] {
		key[i%len(key)] ^= b
	}
	cipher, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, false
	}
	var text []byte
	for data = data[keyEnd:]; len(data) >= 4; {
		size := int64(binary.LittleEndian.Uint32(data))
		if data = data[4:]; size == 0 || size%aes.BlockSize != 0 || size > int64(len(data)) {
			return nil, false
		}
		line := make([]byte, size)
		for i := 0; i < len(line); i += aes.BlockSize {
			cipher.Decrypt(line[i:], data[i:])
		}
		padding := int64(line[size-1])
		if padding == 0 || padding > aes.BlockSize {
			return nil, false
		}
		text, data = append(text, line[:size-padding]...), data[size:]
	}
	return text, len(data) == 0
}
