package apps

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"locktop/internal/lab"
)

func mediaWikiFolder() string {
	return filepath.Join(lab.Home(), "mediawiki", "usr", "share", "mediawiki")
}

// installMediaWiki only unpacks it, because installing it would start a web server.
func installMediaWiki() error {
	if err := lab.InstallPackages("php-cli", "php-mysql", "php-xml", "php-mbstring", "php-intl"); err != nil {
		return err
	}
	if _, err := os.Stat(mediaWikiFolder()); err == nil {
		return nil
	}
	return lab.Unpack(filepath.Join(lab.Home(), "mediawiki"), "mediawiki", "mediawiki-classes")
}

// startMediaWiki gives each client a web server of its own. They all edit one page where one is to hang, and otherwise each its own.
func startMediaWiki(stage *lab.Stage, load Load) (stop func()) {
	settings, err := os.MkdirTemp(stage.Dir, "wiki")
	stage.Err = cmp.Or(stage.Err, err)
	network, err := slowNetwork(stage.Port)
	if stage.Err = cmp.Or(stage.Err, err); err != nil {
		return func() {}
	}
	port := network.Port
	if load.Mode == Hang { // so that the holder's port leads to PHP itself
		port = stage.Port
	}
	if stage.Err == nil {
		stage.Err = lab.Run(mediaWikiFolder(), "php", "maintenance/install.php", "--dbserver=127.0.0.1:"+strconv.Itoa(port),
			"--dbname=shop", "--dbuser=shop", "--dbpass=", "--confpath="+settings, "--server=http://127.0.0.1", "--scriptpath=",
			"--skins=", "--pass=only-for-the-lab", "Lab", "Admin")
	}
	ctx, cancel := context.WithCancel(context.Background())
	var editors sync.WaitGroup
	for client := range load.Clients {
		editor := newEditor(stage, load, settings, client)
		if load.Mode == Hang && client == 0 {
			stage.Until("the first edit", func() bool { return editor.edit(ctx, "Hot", "") == nil })
		}
		editors.Go(func() { editor.run(ctx, load.Mode, client) })
	}
	stage.Until("an edit", func() bool { return stage.Count("SELECT COUNT(*) FROM shop.categorylinks") > 0 })
	return func() {
		cancel()
		editors.Wait()
		network.Close()
	}
}

// slowNetwork holds back each statement on the categories' counts. On one small machine, two edits would seldom be there at once.
func slowNetwork(port int) (*lab.Proxy, error) {
	proxy, err := lab.NewProxy(port)
	if err == nil {
		proxy.Rewrite(func(statement string) string {
			if strings.Contains(statement, "`category` ") {
				time.Sleep(30 * time.Millisecond)
			}
			return statement
		})
	}
	return proxy, err
}

type editor struct {
	api    string
	random *rand.Rand
}

func newEditor(stage *lab.Stage, load Load, settings string, client int) editor {
	port, err := lab.FreePort()
	stage.Err = cmp.Or(stage.Err, err)
	address := "127.0.0.1:" + strconv.Itoa(port)
	cmd := load.command(stage, "mediawiki", "php", "-q", "-S", address, "-t", mediaWikiFolder())
	cmd.Env = append(cmd.Env, "SETTINGS="+settings, "MW_CONFIG_FILE="+filepath.Join(cmd.Dir, "settings.php"))
	stage.Spawn(cmd)
	return editor{"http://" + address + "/api.php", rand.New(rand.NewPCG(uint64(client), 1))}
}

func (e editor) run(ctx context.Context, mode Mode, client int) {
	for ctx.Err() == nil {
		// An edit fails while its server starts, or in a deadlock.
		if mode == Hang {
			_ = e.edit(ctx, "Hot", "hang")
		} else {
			_ = e.edit(ctx, fmt.Sprintf("Page %d %d", client, e.random.IntN(3)), "")
		}
	}
}

// edit puts a page into some of a few categories.
func (e editor) edit(ctx context.Context, title, summary string) error {
	text := fmt.Sprint("Edit ", e.random.Uint32())
	for _, category := range e.random.Perm(6)[:3] {
		text += fmt.Sprintf(" [[Category:%c]]", 'A'+category)
	}
	form := url.Values{"action": {"edit"}, "format": {"json"}, "token": {`+\`}, "title": {title}, "text": {text}, "summary": {summary}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.api, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && !strings.Contains(string(answer), `"Success"`) {
		err = fmt.Errorf("the edit failed: %.300s", answer)
	}
	return err
}
