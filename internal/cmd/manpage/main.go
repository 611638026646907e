// Manpage writes the man pages and shell completions that a release packs.
package main

import (
	"errors"
	"log"
	"os"

	"github.com/spf13/cobra/doc"

	"locktop/internal/cli"
)

func main() {
	root := cli.Command()
	if err := errors.Join(
		os.MkdirAll("build/man", 0o755), os.MkdirAll("build/completions", 0o755),
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "locktop", Manual: "locktop manual"}, "build/man"),
		root.GenBashCompletionFileV2("build/completions/locktop.bash", true),
		root.GenZshCompletionFile("build/completions/_locktop"),
		root.GenFishCompletionFile("build/completions/locktop.fish", true),
	); err != nil {
		log.Fatal(err)
	}
}
