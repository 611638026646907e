//go:build unix

package main

import (
	"errors"
	"fmt"
	"html"
	"os"
	"os/exec"
	"strings"
	"time"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"

	"locktop/internal/lab"
	"locktop/internal/lab/apps"
	"locktop/internal/lab/terminal"
)

// drawPictures stages the manual's two scenes on a real server, and draws what locktop shows of each.
func drawPictures() error {
	server, err := lab.Start("8.4", "--max-connections=151")
	if err != nil {
		return err
	}
	defer server.Stop()
	program, err := terminal.Build(server.Dir)
	if err != nil {
		return err
	}
	django, _ := apps.Find("django")
	stop, err := stageApp(django, server, false)
	if err != nil {
		return err
	}
	err = draw("docs/screen.svg", exec.Command(program, server.Flags()...), func() { time.Sleep(20 * time.Second) }, "shop/views.py")
	if err = errors.Join(err, stop()); err != nil {
		return err
	}
	stage := server.NewStage()
	return draw("docs/incident.svg", exec.Command(program, server.Flags()...), func() {
		lab.Find("chain").Play(stage)
		time.Sleep(12 * time.Second)
	}, "57 blocked")
}

// draw waits until the screen shows some words.
func draw(path string, locktop *exec.Cmd, play func(), words ...string) error {
	screen, err := terminal.Start(locktop, 80, 24)
	if err != nil {
		return err
	}
	defer screen.Close()
	time.Sleep(time.Second)
	play()
	if err = screen.Await(time.Minute, terminal.Shows(words...)); err != nil {
		return err
	}
	time.Sleep(100 * time.Millisecond)
	var picture string
	screen.Look(func(e *vt.Emulator) { picture = svg(e) })
	return os.WriteFile(path, []byte(picture), 0o644)
}

func svg(e *vt.Emulator) string {
	const cellWidth, cellHeight, margin, paper, ink = 9, 19, 12, "#1c1f26", "#d8dbe2"
	palette := map[ansi.BasicColor]string{ansi.Red: "#f2777a", ansi.Green: "#8fc97a", ansi.Magenta: "#cc99e6"}
	var out strings.Builder
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" font-size="15">`+"\n",
		e.Width()*cellWidth+2*margin, e.Height()*cellHeight+2*margin)
	fmt.Fprintf(&out, `<rect width="100%%" height="100%%" rx="6" fill="%s"/>`+"\n", paper)
	for y := range e.Height() {
		for x := 0; x < e.Width(); {
			style, start, text := e.CellAt(x, y).Style, x, ""
			for ; x < e.Width() && e.CellAt(x, y).Style.Equal(&style); x++ {
				text += e.CellAt(x, y).Content
			}
			left, top, width, fill, extra := margin+start*cellWidth, margin+y*cellHeight, (x-start)*cellWidth, ink, ""
			if colour, ok := style.Fg.(ansi.BasicColor); ok {
				fill = palette[colour]
			}
			switch {
			case style.Attrs&uv.AttrReverse != 0:
				fmt.Fprintf(&out, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`+"\n", left, top, width, cellHeight, ink)
				fill = paper
			case style.Attrs&uv.AttrBold != 0:
				extra = ` font-weight="bold"`
			case style.Attrs&uv.AttrFaint != 0:
				extra = ` opacity=".6"`
			}
			if strings.TrimSpace(text) != "" {
				fmt.Fprintf(&out, `<text x="%d" y="%d" textLength="%d" fill="%s"%s xml:space="preserve">%s</text>`+"\n", left, top+14, width, fill, extra, html.EscapeString(text))
			}
		}
	}
	return out.String() + "</svg>\n"
}
