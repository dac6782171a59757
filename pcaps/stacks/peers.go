// Go's crypto/tls on both ends of two connections: a full handshake, then a resumed one. See record.sh.
package main

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"os"
)

const address, request, response = "127.0.0.1:4433", 200, 20000

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func identity(name string) []tls.Certificate {
	return []tls.Certificate{must(tls.LoadX509KeyPair(name+".pem", name+".key"))}
}

func main() {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile("root.pem")))
	hybrid := []tls.CurveID{tls.X25519MLKEM768}
	server := &tls.Config{MinVersion: tls.VersionTLS13, CurvePreferences: hybrid, Certificates: identity("large")}
	client := &tls.Config{MinVersion: tls.VersionTLS13, CurvePreferences: hybrid, RootCAs: roots,
		ServerName: "www.example.com", ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	if os.Args[1] != "large" {
		server.Certificates, client.Certificates = identity("small"), identity("small")
		server.ClientAuth, server.ClientCAs = tls.RequireAndVerifyClientCert, roots
		server.CurvePreferences = []tls.CurveID{tls.CurveP256}
		client.CurvePreferences = []tls.CurveID{tls.X25519, tls.CurveP256}
	}
	if os.Args[1] == "tls12" {
		for _, config := range []*tls.Config{client, server} {
			config.MinVersion, config.MaxVersion, config.CurvePreferences = tls.VersionTLS12, tls.VersionTLS12, nil
		}
	}
	listener := must(tls.Listen("tcp", address, server))
	for range 2 {
		done := make(chan bool)
		go func() {
			peer := must(listener.Accept())
			must(io.ReadFull(peer, make([]byte, request)))
			must(peer.Write(make([]byte, response)))
			must(io.ReadAll(peer))
			peer.Close()
			close(done)
		}()
		peer := must(tls.Dial("tcp", address, client))
		must(peer.Write(make([]byte, request)))
		must(io.ReadFull(peer, make([]byte, response)))
		peer.CloseWrite()
		must(io.ReadAll(peer))
		<-done
	}
}
