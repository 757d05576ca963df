//! From a URL to a connection.

use std::sync::Arc;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::io::tcp::{TcpSettings, socket2::TcpKeepalive};
use redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionAddr, ConnectionInfo, FromRedisValue,
    IntoConnectionInfo, ProtocolVersion, PushInfo, PushKind,
};
use tokio::sync::Notify;

use crate::Error;

/// Short enough to keep an idle connection in the tables of load balancers and NAT gateways.
const KEEPALIVE: Duration = Duration::from_secs(30);

/// One server, with the credentials and TLS settings to reach it.
#[derive(Clone)]
pub(crate) struct Endpoint(ConnectionInfo);

pub(crate) struct Connection {
    pub(crate) address: String,
    pub(crate) commands: MultiplexedConnection,
    pub(crate) closed: Arc<Notify>,
}

impl Endpoint {
    pub(crate) fn parse(url: &str) -> Result<Self, Error> {
        let info = url.into_connection_info().map_err(|error| Error::Url(error.to_string()))?;
        // Such a URL can parse, with part of the password for a host or port that errors would show.
        let before_host = url.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
        if before_host.is_some_and(|(credentials, _)| credentials.contains(['/', '?', '#']))
            && !matches!(info.addr(), ConnectionAddr::Unix(_))
        {
            return Err(Error::Url("percent-encode any '/', '?' or '#' in the password".into()));
        }
        // Only under RESP3 does the client report that an idle connection has closed.
        let redis = info.redis_settings().clone().set_protocol(ProtocolVersion::RESP3);
        let keepalive = TcpKeepalive::new().with_time(KEEPALIVE);
        let tcp = TcpSettings::default().set_nodelay(true).set_keepalive(keepalive);
        Ok(Self(info.set_redis_settings(redis).set_tcp_settings(tcp)))
    }

    #[cfg(feature = "tls")]
    pub(crate) fn secured(self, certificates: &redis::TlsCertificates) -> Result<Self, Error> {
        if matches!(self.0.addr(), ConnectionAddr::TcpTls { .. }) {
            // Left to choose, rustls panics in a program that links two providers.
            #[allow(
                deprecated,
                reason = "ring lacks post-quantum key exchange, but builds anywhere"
            )]
            let _already_chosen = rustls::crypto::ring::default_provider().install_default();
        }
        if certificates.root_cert.is_none() && certificates.client_tls.is_none() {
            return Ok(self);
        }
        let client = Client::build_with_tls(self.0, certificates.clone())
            .map_err(|error| Error::Certificates(error.to_string()))?;
        Ok(Self(client.get_connection_info().clone()))
    }

    pub(crate) fn address(&self) -> String {
        self.0.addr().to_string()
    }

    /// Another node of the same cluster. An empty host means this one's.
    pub(crate) fn sibling(&self, new_host: &str, new_port: u16) -> Self {
        let mut address = self.0.addr().clone();
        match &mut address {
            ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } => {
                if !new_host.is_empty() {
                    new_host.clone_into(host);
                }
                *port = new_port;
            }
            _ => address = ConnectionAddr::Tcp(new_host.to_owned(), new_port),
        }
        Self(self.0.clone().set_addr(address))
    }

    /// It has no time limit of its own: see [`within`](Self::within).
    pub(crate) async fn connect(&self) -> Result<Connection, Error> {
        let closed = Arc::new(Notify::new());
        let signal = Arc::clone(&closed);
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(None)
            .set_response_timeout(None)
            .set_push_sender(move |push: PushInfo| {
                if push.kind == PushKind::Disconnection {
                    signal.notify_one();
                }
                Ok::<(), ()>(())
            });
        let failed = |error| Error::from_redis(self.address(), &error);
        let client = Client::open(self.0.clone()).map_err(failed)?;
        let commands = client.get_multiplexed_async_connection_with_config(&config).await;
        Ok(Connection { address: self.address(), commands: commands.map_err(failed)?, closed })
    }

    pub(crate) async fn within<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        tokio::time::timeout(limit, work).await.unwrap_or_else(|_| Err(self.too_slow(limit)))
    }

    pub(crate) fn too_slow(&self, limit: Duration) -> Error {
        Error::server(self.address(), format_args!("no answer within {limit:?}"))
    }
}

impl Connection {
    pub(crate) async fn ask<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<T, Error> {
        let answer = command.query_async(&mut self.commands).await;
        answer.map_err(|error| Error::from_redis(&self.address, &error))
    }
}
