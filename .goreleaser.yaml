version: 2
project_name: locktop

before:
  hooks:
    - go run ./internal/cmd/manpage

builds:
  - env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X locktop/internal/cli.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - LICENSE
      - README.md
      - CHANGELOG.md
      - docs/*
      - packaging/locktop.*
      - { src: build/completions/*, dst: completions, strip_parent: true }
      - { src: build/man/*, dst: man, strip_parent: true }

nfpms:
  - formats: [deb, rpm]
    description: top for database locks, on MySQL, MariaDB and TiDB
    maintainer: The locktop authors
    license: MIT
    section: database
    scripts:
      postinstall: packaging/postinstall.sh
    contents:
      - { src: build/man/*, dst: /usr/share/man/man1/ }
      - { src: build/completions/locktop.bash, dst: /usr/share/bash-completion/completions/locktop }
      - { src: build/completions/locktop.fish, dst: /usr/share/fish/vendor_completions.d/locktop.fish }
      - { src: build/completions/_locktop, dst: /usr/share/zsh/vendor-completions/_locktop, packager: deb }
      - { src: build/completions/_locktop, dst: /usr/share/zsh/site-functions/_locktop, packager: rpm }
      - { src: packaging/locktop.service, dst: /usr/lib/systemd/system/locktop.service }
      - { src: packaging/locktop.sysusers, dst: /usr/lib/sysusers.d/locktop.conf }
      - { src: docs/*, dst: /usr/share/doc/locktop/docs/ }
      - { src: README.md, dst: /usr/share/doc/locktop/README.md }
      - { src: CHANGELOG.md, dst: /usr/share/doc/locktop/CHANGELOG.md }
      - { src: LICENSE, dst: /usr/share/doc/locktop/copyright }

checksum:
  name_template: checksums.txt

changelog:
  sort: asc
