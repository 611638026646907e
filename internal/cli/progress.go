package cli

import (
	"fmt"
	"io"
	"sync/atomic"
)

// progress is a line on a terminal that is written over. It can also count what is read.
type progress struct {
	in    io.Reader
	out   io.Writer
	read  atomic.Int64
	total int64
	// width is that of the line that shows.
	width int
}

func (p *progress) Read(buffer []byte) (int, error) {
	n, err := p.in.Read(buffer)
	p.read.Add(int64(n))
	return n, err
}

func (p *progress) show() {
	text := fmt.Sprintf("read %d MB", p.read.Load()>>20)
	if p.total > 0 {
		text += fmt.Sprintf(" (%d%%)", p.read.Load()*100/p.total)
	}
	p.say(text)
}

func (p *progress) say(text string) {
	fmt.Fprintf(p.out, "\r%-*s", p.width, text)
	p.width = len(text)
}

func (p *progress) clear() {
	if p.width > 0 {
		p.say("")
		fmt.Fprint(p.out, "\r")
	}
}
