package acceptance

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
)

// A certificate names 127.0.0.1, and is its own authority.
type certificate struct {
	certFile, keyFile string
	roots             *x509.CertPool
}

func newCertificate(t *testing.T) certificate {
	borrowed := httptest.NewTLSServer(nil)
	borrowed.Close()
	c := certificate{filepath.Join(t.TempDir(), "cert"), filepath.Join(t.TempDir(), "key"), x509.NewCertPool()}
	key := must(x509.MarshalPKCS8PrivateKey(borrowed.TLS.Certificates[0].PrivateKey))
	must(0, os.WriteFile(c.certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: borrowed.Certificate().Raw}), 0o600))
	must(0, os.WriteFile(c.keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	c.roots.AddCert(borrowed.Certificate())
	return c
}
