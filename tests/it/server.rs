//! A rustls server on loopback, for the commands that probe one.

use std::{net::TcpListener, sync::Arc, thread};

use certflight::{Algorithm, Template, issue};
use rustls::{
    RootCertStore, ServerConfig, ServerConnection, SignatureScheme,
    crypto::{CryptoProvider, SupportedKxGroup, aws_lc_rs},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert, WebPkiClientVerifier},
    sign::CertifiedKey,
    version::{TLS12, TLS13},
};

/// The default has a P-256 chain, TLS 1.3 and rustls's own groups.
#[derive(Clone, Copy, Default)]
pub struct Server {
    pub is_tls12: bool,
    pub only_group: Option<&'static dyn SupportedKxGroup>,
    /// Whether a client that offers ML-DSA-44 gets such a chain.
    pub has_ml_dsa: bool,
    /// How many CAs its CertificateRequest names.
    pub cas: usize,
}

/// The first chain for whose key the client offers a scheme.
#[derive(Debug)]
struct Chains(Vec<Arc<CertifiedKey>>);

impl Server {
    /// Its address. It lasts as long as the tests do.
    pub fn start(self) -> String {
        let mut provider = aws_lc_rs::default_provider();
        provider.kx_groups = self.only_group.map_or(provider.kx_groups, |group| vec![group]);
        let algorithms = self.has_ml_dsa.then_some(Algorithm::ML_DSA_44).into_iter().chain([Algorithm::P256]);
        let chains = Chains(algorithms.map(|algorithm| certified(algorithm, &provider)).collect());
        let provider = Arc::new(provider);
        let builder = ServerConfig::builder_with_provider(provider.clone());
        let builder = builder.with_protocol_versions(&[if self.is_tls12 { &TLS12 } else { &TLS13 }]).unwrap();
        let builder = match self.cas {
            0 => builder.with_no_client_auth(),
            count => {
                let verifier = WebPkiClientVerifier::builder_with_provider(roots(count).into(), provider);
                builder.with_client_cert_verifier(verifier.allow_unauthenticated().build().unwrap())
            }
        };
        let config = Arc::new(builder.with_cert_resolver(Arc::new(chains)));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let mut connection = ServerConnection::new(config.clone()).unwrap();
                thread::spawn(move || drop(connection.complete_io(&mut stream)));
            }
        });
        address
    }
}

impl ResolvesServerCert for Chains {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let offered: &[SignatureScheme] = hello.signature_schemes();
        self.0.iter().find(|chain| chain.key.choose_scheme(offered).is_some()).cloned()
    }
}

fn certified(algorithm: Algorithm, provider: &CryptoProvider) -> Arc<CertifiedKey> {
    let issued = issue(&Template::new(algorithm).seed(1)).unwrap();
    let chain = issued.chain.certificates().map(|der| CertificateDer::from(der.to_vec())).collect();
    let key = PrivateKeyDer::from_pem_slice(issued.leaf_key.unwrap().as_bytes()).unwrap();
    Arc::new(CertifiedKey::from_der(chain, key, provider).unwrap())
}

/// Roots whose names have about 100 B.
fn roots(count: usize) -> RootCertStore {
    let (mut store, key) = (RootCertStore::empty(), rcgen::KeyPair::generate().unwrap());
    for number in 0..count {
        let mut root = rcgen::CertificateParams::default();
        root.distinguished_name.push(rcgen::DnType::OrganizationName, format!("{number:060}"));
        store.add(root.self_signed(&key).unwrap().der().clone()).unwrap();
    }
    store
}
