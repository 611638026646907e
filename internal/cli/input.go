package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// openInput opens a file, or the standard input for "-". It shows how far it has been read, where that is asked for and somebody watches.
func openInput(cmd *cobra.Command, path string) (in *progress, done func(), err error) {
	in, done = &progress{in: cmd.InOrStdin(), out: io.Discard}, func() {}
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, nil, err
		}
		if info, err := file.Stat(); err == nil {
			in.total = info.Size()
		}
		in.in, done = file, func() { _ = file.Close() } // it was only read
	}
	if !isTerminal(in.in) && isTerminal(cmd.ErrOrStderr()) {
		in.out = cmd.ErrOrStderr()
	}
	return in, done, nil
}

// while runs work that reads the input, and shows its progress. A read of a terminal or a pipe cannot be interrupted, so it may be left behind.
func (p *progress) while(ctx context.Context, work func() error) error {
	defer p.clear()
	done, ticks := make(chan error, 1), time.Tick(300*time.Millisecond)
	go func() { done <- work() }()
	for {
		select {
		case err := <-done:
			return err
		case <-ticks:
			p.show()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// readText reads all of a small input, in the encoding that its first bytes name.
func readText(cmd *cobra.Command, path string, limit int64, whenTooLong string) (string, error) {
	in, done, err := openInput(cmd, path)
	if err != nil {
		return "", err
	}
	defer done()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), limit+1))
	if err == nil && int64(len(text)) > limit {
		err = fmt.Errorf("%s has more than %d MB; %s", path, limit>>20, whenTooLong)
	}
	return string(text), err
}
