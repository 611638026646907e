package cli

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
)

type certificate struct {
	*x509.Certificate
	key           *rsa.PrivateKey
	path, keyPath string
}

// issue makes a certificate with only a common name, which signs itself when there is no authority.
func issue(t *testing.T, name string, authority *certificate) *certificate {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	labtest.Check(t, err)
	c := &certificate{key: key, Certificate: &x509.Certificate{
		SerialNumber: big.NewInt(time.Now().UnixNano()), Subject: pkix.Name{CommonName: name}, SubjectKeyId: []byte(name),
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: authority == nil, BasicConstraintsValid: true,
	}}
	if authority == nil {
		authority, c.KeyUsage = c, x509.KeyUsageCertSign|x509.KeyUsageCRLSign
	}
	der, err := x509.CreateCertificate(rand.Reader, c.Certificate, authority.Certificate, &key.PublicKey, authority.key)
	labtest.Check(t, err)
	c.path = file(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	c.keyPath = file(t, string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	return c
}

// revoke writes a list that revokes one certificate.
func (c *certificate) revoke(t *testing.T, revoked *certificate) string {
	t.Helper()
	entries := []x509.RevocationListEntry{{SerialNumber: revoked.SerialNumber, RevocationTime: time.Now()}}
	list := &x509.RevocationList{Number: big.NewInt(1), RevokedCertificateEntries: entries, NextUpdate: time.Now().Add(time.Hour)}
	der, err := x509.CreateRevocationList(rand.Reader, list, c.Certificate, c.key)
	labtest.Check(t, err)
	return file(t, string(pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: der})))
}

const connected = "No lock waits"

func TestTLS(t *testing.T) {
	t.Parallel()
	ca, otherCA := issue(t, "authority", nil), issue(t, "another", nil)
	own, client := issue(t, "localhost", ca), issue(t, "client", ca)
	for _, version := range []string{"5.7", "8.4", lab.MariaDB} {
		server := labtest.Start(t, version, "--ssl-ca="+ca.path, "--ssl-cert="+own.path, "--ssl-key="+own.keyPath)
		labtest.Check(t, server.Exec("CREATE USER secure REQUIRE SSL", "CREATE USER certified REQUIRE X509", "GRANT PROCESS ON *.* TO secure, certified"))
		run := func(code int, words string, args ...string) {
			t.Helper()
			expect(t, code, words, slices.Concat(server.Flags(), []string{"-usecure"}, args)...)
		}
		run(0, connected)
		run(0, connected, "--ssl-mode=required")
		run(1, "access denied", "--ssl-mode=DISABLED")
		run(1, "access denied", "--skip-ssl")
		if version == "5.7" {
			run(1, "TLS handshake failed", "--tls-version=TLSv1.3")
		} else {
			run(0, connected, "--tls-version=TLSv1.2", "--skip-password")
			run(0, connected, "--tls-version=TLSv1.2", "--ssl-cipher=DHE-RSA-AES128-SHA:ECDHE-RSA-AES128-GCM-SHA256")
			run(exitUsage, "--ssl-cipher: locktop has none", "--ssl-cipher=DHE-RSA-AES128-SHA")
			run(1, "--tls-ciphersuites leaves out", "--tls-ciphersuites=TLS_AES_128_CCM_SHA256")
		}
		run(0, connected, "--ssl-mode=VERIFY_CA", "--ssl-ca", ca.path)
		run(1, "certificate is not trusted", "--ssl-ca", otherCA.path)
		run(1, "certificate is not trusted", "--ssl-mode=VERIFY_IDENTITY", "--ssl-ca", ca.path)
		run(0, connected, "--ssl-mode=VERIFY_IDENTITY", "--ssl-ca", ca.path, "-hlocalhost", "--protocol=tcp")
		run(0, connected, "--ssl-capath", filepath.Dir(ca.path), "--ssl-crl", ca.revoke(t, client))
		run(1, "certificate is not trusted", "--ssl-capath", filepath.Dir(otherCA.path))
		run(1, "has been revoked", "--ssl-ca", ca.path, "--ssl-crlpath", filepath.Dir(ca.revoke(t, own)))
		run(1, "access denied", "-ucertified")
		run(0, connected, "-ucertified", "--ssl-cert", client.path, "--ssl-key", client.keyPath)
		plain, _ := labtest.Proxy(t, server)
		run(1, "offers no TLS", "--ssl-mode=REQUIRED", "-P", strconv.Itoa(plain.Port))
		if version == lab.MariaDB {
			run(0, connected, "--ssl", "-uroot", "-P", strconv.Itoa(plain.Port))
		} else {
			run(1, "offers no TLS", "--ssl", "-P", strconv.Itoa(plain.Port))
		}
	}
	onlyDHE := labtest.Start(t, "8.0", "--ssl-cipher=DHE-RSA-AES128-GCM-SHA256", "--tls-version=TLSv1.2")
	expect(t, 1, "only DHE ciphers", onlyDHE.Flags()...)
	pam := labtest.Start(t, lab.MariaDB, "--plugin-load-add=auth_pam_v1")
	labtest.Check(t, pam.Exec("CREATE USER pam IDENTIFIED VIA pam"))
	expect(t, 1, "pam_use_cleartext_plugin", append(pam.Flags(), "-upam")...)
}

func TestWhatWasTypedChoosesTheServer(t *testing.T) {
	t.Parallel()
	named, typed := labtest.Start(t, lab.MariaDB), labtest.Start(t, lab.MariaDB, "--version=8.0.0")
	bySocket := file(t, "[client]\nuser=root\nprotocol=socket\nsocket="+named.Socket())
	byPort := file(t, fmt.Sprintf("[client]\nuser=root\nhost=127.0.0.1\nport=%d", named.Port))
	expect(t, 0, named.Socket(), "--defaults-file", bySocket)
	expect(t, 0, fmt.Sprintf("localhost:%d  MariaDB 10.", typed.Port), "--defaults-file", bySocket, "-P", strconv.Itoa(typed.Port))
	expect(t, 0, typed.Socket(), "--defaults-file", byPort, "-S", typed.Socket())
	expect(t, exitUsage, "cannot honour ssl-fp", "--defaults-file", file(t, "[client]\nssl-fp=ab:cd\nsocket="+named.Socket()))

	stage, _ := labtest.Play(t, typed, "drop-database")
	expect(t, 0, "2 blocked", append(stage.Flags(), "-Dshop")...)
}

func TestWaysToConnectAndToFail(t *testing.T) {
	t.Parallel()
	server := labtest.Start(t, "8.4")
	labtest.Check(t, server.Exec(`CREATE USER dba IDENTIFIED BY 'hunter2#;@'`, "CREATE USER single WITH MAX_USER_CONNECTIONS 1", "GRANT PROCESS ON *.* TO dba"))
	port := strconv.Itoa(server.Port)
	expect(t, 0, connected, "--no-defaults", "-h127.0.0.1", "-P"+port, "-udba", "-phunter2#;@", "--ssl-mode=disabled",
		"--server-public-key-path", filepath.Join(server.Dir, "data", "public_key.pem"))
	expect(t, 0, connected, "--no-defaults", "snapshot", "mysql://dba:hunter2%23%3B%40@127.0.0.1:"+port+"?ssl-mode=required")
	expect(t, 0, server.Socket(), "--defaults-file", file(t, "[client]\nuser=dba\npassword=\"hunter2#;@\"\nsocket="+server.Socket()))

	wrong := file(t, "[client]\nuser=dba\npassword=hunter2\nhost=127.0.0.1\nport="+port)
	expect(t, 1, `access denied for user "dba" (from `+wrong+") with the password from "+wrong, "--defaults-file", wrong)
	expect(t, 0, connected, append(server.Flags(), "hunter2")...)
	expect(t, 0, connected, append(server.Flags(), "--default-auth=x", "--plugin-dir=/x", "--bind-address=127.0.0.1", "--no-login-paths",
		"--skip-ssl-verify-server-cert", "--init-command=SET ROLE ALL")...)
	expect(t, exitUsage, "may only be SET ROLE", append(server.Flags(), "--init-command=DELETE FROM t")...)
	expect(t, 0, server.Socket(), "--defaults-file", file(t, "[mariadb-client]\nuser=dba\npass='hunter2#;@'\nssl-verify-server-cert\n"+
		"disable-ssl-verify-server-cert\nsocket="+server.Socket()))
	expect(t, 1, "mysql://dba:?@db1", "--no-defaults", "replay", "mysql://dba:hunter2@db1")

	expect(t, 1, "no such socket", "--no-defaults", "-S", filepath.Join(server.Dir, "missing"))
	closed, err := lab.FreePort()
	labtest.Check(t, err)
	expect(t, 1, "connection refused", append(server.Flags(), "-P", strconv.Itoa(closed))...)
	expect(t, 3, "LOCKTOP UNKNOWN - cannot connect", append(server.Flags(), "check", "-P", strconv.Itoa(closed))...)
	silent, _ := labtest.Proxy(t, server)
	silent.Freeze(true)
	expect(t, 1, "timed out after 300ms", append(server.Flags(), "-P", strconv.Itoa(silent.Port), "--connect-timeout=0.3")...)
	pool := server.Pool("single", "", "")
	defer pool.Close()
	held, err := pool.Conn(t.Context())
	labtest.Check(t, err)
	defer held.Close()
	expect(t, 1, "too many connections", append(server.Flags(), "-usingle")...)
}

// No server here has a plugin that asks for a cleartext password, so a listener plays that part.
func TestCleartextOnlyOverASafeLink(t *testing.T) {
	greeting := "\x0a8.0.0\x00\x01\x00\x00\x0012345678\x00\x01\x82\x21\x02\x00\x08\x00\x15" + string(make([]byte, 10)) + "123456789012\x00mysql_native_password\x00"
	for _, c := range []struct {
		network string
		enabled bool
	}{{"tcp", true}, {"unix", false}, {"unix", true}} {
		address := map[string]string{"tcp": "127.0.0.1:0", "unix": filepath.Join(t.TempDir(), "s")}[c.network]
		listener, err := net.Listen(c.network, address)
		labtest.Check(t, err)
		heard := make(chan string, 1)
		go func() {
			var all []byte
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				for i, packet := range []string{greeting, "\xfemysql_clear_password\x00"} {
					_, _ = conn.Write(append([]byte{byte(len(packet)), 0, 0, byte(2 * i)}, packet...))
					answer := make([]byte, 4096)
					n, _ := io.ReadAtLeast(conn, answer, 5)
					all = append(all, answer[:n]...)
				}
				_ = conn.Close()
			}
			heard <- string(all)
		}()
		args := []string{"--no-defaults", "-phunter2", fmt.Sprintf("--enable-cleartext-plugin=%t", c.enabled), "-S", address}
		if tcp, ok := listener.Addr().(*net.TCPAddr); ok {
			args = append(args, "-h127.0.0.1", "-P", strconv.Itoa(tcp.Port))
		}
		if c.enabled && c.network == "unix" {
			expect(t, 1, "cannot connect", args...)
			_ = listener.Close()
			labtest.Contains(t, <-heard, "hunter2")
			continue
		}
		expect(t, 1, "over TLS or a socket", args...)
		_ = listener.Close()
		labtest.Lacks(t, <-heard, "hunter2")
	}
}

func TestABareFailureSuggestsTheDemo(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	labtest.Check(t, os.WriteFile(filepath.Join(home, ".my.cnf"), []byte("[client]\nprotocol=socket\nsocket="+home+"/none"), 0o600))
	expect(t, 1, "locktop demo")
}
