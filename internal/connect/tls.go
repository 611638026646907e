package connect

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"slices"
	"strings"
)

// TLS holds the options that begin with --ssl or --tls.
type TLS struct {
	Mode string
	// Asked is set by a bare --ssl, which MySQL's client takes for REQUIRED
	// and MariaDB's for PREFERRED.
	Asked                    bool
	CA, CAPath, CRL, CRLPath string
	Cert, Key                string
	Versions                 string
	// Ciphers are for TLS 1.2 and older, and Ciphersuites for TLS 1.3.
	Ciphers, Ciphersuites string
}

type sslMode string

// The values of --ssl-mode.
const (
	sslDisabled  sslMode = "DISABLED"
	sslPreferred sslMode = "PREFERRED"
	sslRequired  sslMode = "REQUIRED"
	sslVerifyCA  sslMode = "VERIFY_CA"
	sslIdentity  sslMode = "VERIFY_IDENTITY"
)

func (t TLS) mode() (sslMode, error) {
	switch mode := sslMode(strings.ReplaceAll(strings.ToUpper(t.Mode), "-", "_")); {
	case slices.Contains([]sslMode{sslDisabled, sslPreferred, sslRequired, sslVerifyCA, sslIdentity}, mode):
		return mode, nil
	case mode != "":
		return "", fmt.Errorf("--ssl-mode is DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY, not %q", t.Mode)
	case t.CA != "" || t.CAPath != "":
		return sslVerifyCA, nil
	case t.Asked:
		return sslRequired, nil
	}
	return sslPreferred, nil
}

// optionalOnMariaDB reports whether only a bare --ssl demands TLS.
func (t TLS) optionalOnMariaDB() bool {
	return t.Asked && t.Mode == "" && t.CA == "" && t.CAPath == ""
}

func (t TLS) config(mode sslMode, host string) (*tls.Config, error) {
	trust, err := t.readTrust(mode, host)
	if err != nil {
		return nil, err
	}
	// The trust does the verifying, because Go's own knows neither CRLs nor common names.
	config := &tls.Config{ServerName: host, InsecureSkipVerify: true}
	config.VerifyConnection = func(state tls.ConnectionState) error {
		return cmp.Or(t.checkCiphersuite(state), trust.verify(state.PeerCertificates))
	}
	if t.Cert != "" || t.Key != "" {
		pair, err := tls.LoadX509KeyPair(t.Cert, cmp.Or(t.Key, t.Cert))
		if err != nil {
			return nil, fmt.Errorf("--ssl-cert and --ssl-key must be a PEM certificate and its unencrypted key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if config.MinVersion, config.MaxVersion, err = t.versions(); err != nil {
		return nil, err
	}
	config.CipherSuites, err = t.cipherSuites()
	return config, err
}

func (t TLS) versions() (oldest, newest uint16, err error) {
	var versions []uint16
	for name := range strings.FieldsSeq(strings.ReplaceAll(strings.ToLower(t.Versions), ",", " ")) {
		at := slices.Index([]string{"tlsv1", "tlsv1.1", "tlsv1.2", "tlsv1.3"}, name)
		if at < 0 {
			return 0, 0, fmt.Errorf("--tls-version takes names such as TLSv1.2 and TLSv1.3, not %q", name)
		}
		versions = append(versions, tls.VersionTLS10+uint16(at))
	}
	if len(versions) == 0 { // 5.7 built with yaSSL has nothing newer than TLS 1.1
		return tls.VersionTLS11, tls.VersionTLS13, nil
	}
	return slices.Min(versions), slices.Max(versions), nil
}

// openSSLSpelling turns a standard cipher name into the one that --ssl-cipher takes.
var openSSLSpelling = strings.NewReplacer("TLS_RSA_WITH_", "", "TLS_", "", "_WITH_", "-", "AES_", "AES", "_CBC", "", "POLY1305_SHA256", "POLY1305", "_", "-")

func (t TLS) cipherSuites() ([]uint16, error) {
	// yaSSL has only RSA key exchange.
	ids := []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_CBC_SHA}
	for _, suite := range tls.CipherSuites() {
		ids = append(ids, suite.ID)
	}
	if t.Ciphers == "" {
		return ids, nil
	}
	allowed := strings.Split(strings.ToUpper(t.Ciphers), ":")
	ids = slices.DeleteFunc(ids, func(id uint16) bool {
		name := tls.CipherSuiteName(id)
		return !slices.Contains(allowed, name) && !slices.Contains(allowed, openSSLSpelling.Replace(name))
	})
	if len(ids) == 0 {
		return nil, fmt.Errorf("--ssl-cipher: locktop has none of %q; it takes whole names such as ECDHE-RSA-AES128-GCM-SHA256, and has no DHE", t.Ciphers)
	}
	return ids, nil
}

// checkCiphersuite runs after the handshake, because Go always offers all of TLS 1.3's.
func (t TLS) checkCiphersuite(state tls.ConnectionState) error {
	chosen := tls.CipherSuiteName(state.CipherSuite)
	if t.Ciphersuites == "" || state.Version < tls.VersionTLS13 || slices.Contains(strings.Split(strings.ToUpper(t.Ciphersuites), ":"), chosen) {
		return nil
	}
	return advice("the server chose " + chosen + ", which --tls-ciphersuites leaves out; add it, or use --tls-version=TLSv1.2")
}
