// Go's net/http with default settings. The arguments are those of peer.py.
package main

import (
	"crypto/tls"
	"crypto/x509"
	"log"
	"net/http"
	"os"
)

func main() {
	log.SetFlags(0)
	role, address := os.Args[1], "localhost:"+os.Args[2]
	pem, _ := os.ReadFile(os.Args[3])
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(pem)
	config := &tls.Config{RootCAs: roots, ClientCAs: roots, ClientAuth: tls.RequireAndVerifyClientCert}
	for _, at := range []int{4, 6} {
		own, err := tls.LoadX509KeyPair(os.Args[at], os.Args[at+1])
		if err != nil {
			log.Fatal(err)
		}
		config.Certificates = append(config.Certificates, own)
	}
	if role == "server" {
		log.Fatal((&http.Server{Addr: address, TLSConfig: config}).ListenAndServeTLS("", ""))
	}
	client := http.Client{Transport: &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true}}
	if _, err := client.Get("https://" + address); err != nil {
		log.Fatal(err)
	}
}
