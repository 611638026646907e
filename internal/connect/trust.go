package connect

import (
	"bytes"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
)

// trust is what a server's certificate must satisfy.
type trust struct {
	// verifyChain is unset where any certificate will do.
	verifyChain bool
	// roots is nil for the system's own.
	roots *x509.CertPool
	// host is set where the certificate must name it.
	host    string
	revoked []*x509.RevocationList
}

func (t TLS) readTrust(mode sslMode, host string) (trust, error) {
	rules := trust{verifyChain: mode == sslVerifyCA || mode == sslIdentity}
	if mode == sslIdentity {
		rules.host = host
	}
	lists, err := readPEM("--ssl-crl", t.CRL, "--ssl-crlpath", t.CRLPath, "X509 CRL")
	if err != nil {
		return rules, err
	}
	for _, der := range lists {
		list, err := x509.ParseRevocationList(der)
		if err != nil {
			return rules, fmt.Errorf("--ssl-crl: locktop reads only version 2 lists (%w); issue it again with a CRL number", err)
		}
		rules.revoked = append(rules.revoked, list)
	}
	if !rules.verifyChain || t.CA == "" && t.CAPath == "" {
		return rules, nil
	}
	authorities, err := readPEM("--ssl-ca", t.CA, "--ssl-capath", t.CAPath, "CERTIFICATE")
	rules.roots = x509.NewCertPool()
	for _, der := range authorities {
		if authority, err := x509.ParseCertificate(der); err == nil {
			rules.roots.AddCert(authority)
		}
	}
	return rules, err
}

// readPEM returns the blocks of one type in a file and a folder. Either may be unset.
func readPEM(fileOption, file, folderOption, folder, blockType string) ([][]byte, error) {
	var all [][]byte
	if file != "" {
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", fileOption, err)
		}
		if all = pemBlocks(data, blockType); all == nil {
			return nil, fmt.Errorf("%s: %s holds no PEM %s", fileOption, file, blockType)
		}
	}
	if folder == "" {
		return all, nil
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", folderOption, err)
	}
	for _, entry := range entries {
		data, _ := os.ReadFile(filepath.Join(folder, entry.Name())) // the folder may hold anything else too
		all = append(all, pemBlocks(data, blockType)...)
	}
	if all == nil {
		return nil, fmt.Errorf("%s: %s holds no PEM %s", folderOption, folder, blockType)
	}
	return all, nil
}

func pemBlocks(data []byte, blockType string) (blocks [][]byte) {
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == blockType {
			blocks = append(blocks, block.Bytes)
		}
	}
	return blocks
}

func (t trust) verify(chain []*x509.Certificate) error {
	if slices.ContainsFunc(chain, t.isRevoked) {
		return advice("the server's certificate has been revoked, as --ssl-crl or --ssl-crlpath lists; give the server a new one")
	}
	if !t.verifyChain {
		return nil
	}
	own := chain[0]
	options := x509.VerifyOptions{Roots: t.roots, Intermediates: x509.NewCertPool()}
	for _, c := range chain[1:] {
		options.Intermediates.AddCert(c)
	}
	_, err := own.Verify(options)
	if err == nil && t.host != "" {
		err = withCommonName(own).VerifyHostname(t.host)
	}
	if err != nil {
		return &tls.CertificateVerificationError{Err: err}
	}
	return nil
}

func (t trust) isRevoked(c *x509.Certificate) bool {
	listed := func(entry x509.RevocationListEntry) bool { return entry.SerialNumber.Cmp(c.SerialNumber) == 0 }
	return slices.ContainsFunc(t.revoked, func(list *x509.RevocationList) bool {
		return bytes.Equal(list.RawIssuer, c.RawIssuer) && slices.ContainsFunc(list.RevokedCertificateEntries, listed)
	})
}

// withCommonName lets the common name stand in where a certificate lists no other, as mysql does.
func withCommonName(c *x509.Certificate) *x509.Certificate {
	if len(c.DNSNames) > 0 || len(c.IPAddresses) > 0 {
		return c
	}
	named := *c
	named.DNSNames = []string{c.Subject.CommonName}
	named.IPAddresses = []net.IP{net.ParseIP(c.Subject.CommonName)}
	return &named
}

func readPublicKey(path string) (*rsa.PublicKey, error) {
	blocks, err := readPEM("--server-public-key-path", path, "", "", "PUBLIC KEY")
	if err != nil {
		return nil, err
	}
	parsed, _ := x509.ParsePKIXPublicKey(blocks[0])
	if key, ok := parsed.(*rsa.PublicKey); ok {
		return key, nil
	}
	return nil, fmt.Errorf("--server-public-key-path: %s holds no PEM RSA public key", path)
}
