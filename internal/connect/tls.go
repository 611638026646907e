package connect

import (
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"slices"
	"strings"
)

// The values of --ssl-mode.
const (
	sslDisabled  = "DISABLED"
	sslPreferred = "PREFERRED"
	sslRequired  = "REQUIRED"
	sslVerifyCA  = "VERIFY_CA"
	sslIdentity  = "VERIFY_IDENTITY"
)

func (s *Settings) sslMode() (string, error) {
	switch mode := strings.ReplaceAll(strings.ToUpper(s.SSLMode), "-", "_"); mode {
	case sslDisabled, sslPreferred, sslRequired, sslVerifyCA, sslIdentity:
		return mode, nil
	case "":
		if s.SSLCA != "" {
			return sslVerifyCA, nil
		}
		return sslPreferred, nil
	}
	return "", fmt.Errorf("--ssl-mode is DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY, not %q", s.SSLMode)
}

func (s *Settings) tlsConfig(mode, host string) (*tls.Config, error) {
	config := &tls.Config{ServerName: host, InsecureSkipVerify: mode != sslIdentity}
	if s.SSLCert != "" || s.SSLKey != "" {
		key := s.SSLKey
		if key == "" {
			key = s.SSLCert
		}
		pair, err := tls.LoadX509KeyPair(s.SSLCert, key)
		if err != nil {
			return nil, fmt.Errorf("--ssl-cert and --ssl-key must be a PEM certificate and its unencrypted key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	// 5.7 built with yaSSL has only TLS 1.1 and RSA key exchange. Any other server gets the best it offers.
	config.MinVersion = tls.VersionTLS11
	if err := limitVersions(config, s.TLSVersions); err != nil {
		return nil, err
	}
	for _, suite := range tls.CipherSuites() {
		config.CipherSuites = append(config.CipherSuites, suite.ID)
	}
	config.CipherSuites = append(config.CipherSuites, tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_CBC_SHA)
	if mode == sslPreferred || mode == sslRequired {
		return config, nil
	}
	if s.SSLCA != "" {
		certificates, err := os.ReadFile(s.SSLCA)
		if err != nil {
			return nil, fmt.Errorf("--ssl-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(certificates) {
			return nil, fmt.Errorf("--ssl-ca: %s holds no PEM certificate", s.SSLCA)
		}
	}
	if mode == sslVerifyCA {
		config.VerifyConnection = func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
			for _, c := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(c)
			}
			if _, err := state.PeerCertificates[0].Verify(options); err != nil {
				return &tls.CertificateVerificationError{Err: err}
			}
			return nil
		}
	}
	return config, nil
}

func limitVersions(config *tls.Config, list string) error {
	var versions []uint16
	for name := range strings.FieldsSeq(strings.ReplaceAll(strings.ToLower(list), ",", " ")) {
		at := slices.Index([]string{"tlsv1", "tlsv1.1", "tlsv1.2", "tlsv1.3"}, name)
		if at < 0 {
			return fmt.Errorf("--tls-version takes names such as TLSv1.2 and TLSv1.3, not %q", name)
		}
		versions = append(versions, tls.VersionTLS10+uint16(at))
	}
	if len(versions) > 0 {
		config.MinVersion, config.MaxVersion = slices.Min(versions), slices.Max(versions)
	}
	return nil
}

func readPublicKey(path string) (*rsa.PublicKey, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--server-public-key-path: %w", err)
	}
	if block, _ := pem.Decode(data); block != nil {
		parsed, _ := x509.ParsePKIXPublicKey(block.Bytes)
		if key, ok := parsed.(*rsa.PublicKey); ok {
			return key, nil
		}
	}
	return nil, fmt.Errorf("--server-public-key-path: %s holds no PEM RSA public key", path)
}
