use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::server::Server;
use crate::support::{MINUTE, builder, connect, outcome};

fn authority() -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "test authority");
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

#[tokio::test]
async fn both_ends_check_the_others_certificate() {
    let (root, key) = (authority(), KeyPair::generate().unwrap());
    let params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    let (chain, key) = (params.signed_by(&key, &root).unwrap().pem(), key.serialize_pem());

    let directory = tempfile::tempdir().unwrap();
    let mut settings = ["--port", "0", "--tls-port", "PORT"].map(String::from).to_vec();
    for (name, pem) in [("ca-cert", &root.pem()), ("cert", &chain), ("key", &key)] {
        let path = directory.path().join(name);
        std::fs::write(&path, pem).unwrap();
        settings.extend([format!("--tls-{name}-file"), path.display().to_string()]);
    }
    let server = Server::start_with(&settings.iter().map(String::as_str).collect::<Vec<_>>());

    let anonymous = builder(&format!("rediss://127.0.0.1:{}", server.port), MINUTE);
    let known = anonymous.clone().client_certificate(chain, key);
    let (limiter, heard) = connect(known.clone().root_certificates(root.pem())).await;
    assert_eq!(outcome(limiter.check("acme").await), Ok(59));
    heard.assert_nothing();

    for untrusting in [known.clone(), known.root_certificates(authority().pem())] {
        let error = untrusting.connect().await.unwrap_err().to_string();
        assert!(error.contains("certificate"), "{error}");
    }
    assert!(anonymous.root_certificates(root.pem()).connect().await.is_err());
    let plain = builder(&server.url(), MINUTE).root_certificates(root.pem());
    assert!(plain.connect().await.unwrap_err().to_string().contains("rediss://"));
}
