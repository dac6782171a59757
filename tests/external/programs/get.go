// Fetches https://www.example.com/ from 127.0.0.1, trusting the root in the named file.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"os"
)

func main() {
	root, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	transport := http.DefaultTransport.(*http.Transport)
	transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
	transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(root)
	transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("tcp", "127.0.0.1:443")
	}
	response, err := http.Get("https://www.example.com/")
	if err != nil {
		log.Fatal(err)
	}
	io.Copy(os.Stdout, response.Body)
}
