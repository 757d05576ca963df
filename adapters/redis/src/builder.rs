use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use ratewindow::{Budget, Clock, Plan, Quota};
use redis::{ConnectionInfo, StreamingCredentialsProvider};

use crate::counter::Namespace;
use crate::event::Observer;
use crate::local::ServerClock;
use crate::script::Script;
use crate::server::{self, Credentials, Endpoint, Seeds, Shared, Timeouts};
use crate::store::RedisStore;
use crate::tables::Tables;
use crate::{Error, Event, Fallback, RedisLimiter};

const MIN_TIMEOUT: Duration = Duration::from_millis(1);
const MAX_TIMEOUT: Duration = Duration::from_secs(3_600);

/// Connects to Redis or Valkey with the default settings, and returns a budget that counts `plan`
/// there. See [`builder`] for the arguments.
///
/// Budgets that you derive from this one with [`with_plan`](Budget::with_plan) share its
/// connections.
///
/// # Errors
///
/// Fails for the same reasons as [`Builder::connect`].
pub async fn connect(url: &str, namespace: &str, plan: Plan) -> Result<Budget, Error> {
    builder(url, namespace, plan).connect().await
}

/// Returns a builder for a budget on Redis, to set its time-out, fallback, observer or
/// certificates.
///
/// `url` is `redis://[user:password@]host[:port][/db]`, or `rediss://` for TLS, and names a single
/// server, a proxy or any node of a cluster. `namespace` keeps these counts apart from all others: 1
/// to 64 ASCII letters, digits, `-`, `_`, `.` or `:`.
pub fn builder(url: &str, namespace: &str, plan: Plan) -> Builder<Plan> {
    Builder::new(url, namespace, plan)
}

/// The settings of a [`Budget`], from [`builder`], or of a [`RedisLimiter`].
#[derive(Clone)]
#[must_use]
pub struct Builder<T = Quota> {
    urls: Vec<String>,
    sentinel_urls: Vec<String>,
    adjust: Option<Arc<dyn Fn(ConnectionInfo) -> ConnectionInfo + Send + Sync>>,
    credentials: Option<Credentials>,
    starts_during_outage: bool,
    namespace: String,
    limits: T,
    timeout: Option<Duration>,
    fallback: Fallback,
    fallback_max_keys: Option<usize>,
    observer: Observer,
    clock: Option<Arc<dyn Clock>>,
    #[cfg(feature = "tls")]
    certificates: server::Certificates,
}

impl<T> Builder<T> {
    pub(crate) fn new(url: &str, namespace: &str, limits: T) -> Self {
        Self {
            urls: vec![url.to_owned()],
            sentinel_urls: Vec::new(),
            adjust: None,
            credentials: None,
            starts_during_outage: false,
            namespace: namespace.to_owned(),
            limits,
            timeout: None,
            fallback: Fallback::default(),
            fallback_max_keys: None,
            observer: Observer::logging(namespace),
            clock: None,
            #[cfg(feature = "tls")]
            certificates: server::Certificates::default(),
        }
    }

    /// Adds another seed node from which to discover the cluster, in case the first one is
    /// unreachable.
    pub fn cluster_node(mut self, url: &str) -> Self {
        self.urls.push(url.to_owned());
        self
    }

    /// Finds the primary through the sentinel at `url`. Call it once for each sentinel.
    ///
    /// The host in the builder's own URL is then read as the primary's name in Sentinel, as in
    /// `redis://:password@mymaster`. Each URL has its own password and scheme.
    pub fn sentinel(mut self, url: &str) -> Self {
        self.sentinel_urls.push(url.to_owned());
        self
    }

    /// Lets `connect` succeed while the server is down, with the [`Fallback`] deciding meanwhile.
    ///
    /// `connect` still fails if the server answers with a permanent error, such as a wrong
    /// password. If that error appears only after start-up, the observer receives
    /// [`Event::StartFailed`].
    pub fn start_during_outage(self) -> Self {
        Self { starts_during_outage: true, ..self }
    }

    /// Adjusts the connection settings that were parsed from the URL, for every server except the
    /// sentinels.
    ///
    /// You can change the address, the login, the protocol and the TCP options, apart from the
    /// linger time.
    pub fn connection(
        self,
        adjust: impl Fn(ConnectionInfo) -> ConnectionInfo + Send + Sync + 'static,
    ) -> Self {
        Self { adjust: Some(Arc::new(adjust)), ..self }
    }

    /// Logs in with credentials that rotate, in place of the URL's, on every server but the sentinels.
    ///
    /// Each stream from `provider` must yield the current credentials first. Whenever it yields new
    /// ones, open connections authenticate again. The streams are polled on the thread that runs
    /// the connections, so they must not block.
    pub fn credentials(self, provider: impl StreamingCredentialsProvider + 'static) -> Self {
        Self { credentials: Some(Credentials(Arc::new(provider))), ..self }
    }

    /// Sets how long the server may send nothing while a reply is outstanding. After that, calls
    /// are decided by the [`Fallback`].
    ///
    /// The default is 250 ms, or four times the round trip measured at start-up if that is longer.
    /// This is not a deadline for each call: a call that is queued behind others waits for as long
    /// as the server keeps answering.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Sets how requests are decided while the server is down or slow. By default each process
    /// enforces its share of the limit by itself.
    pub fn fallback(self, fallback: Fallback) -> Self {
        Self { fallback, ..self }
    }

    /// Sets the [`max_keys`](ratewindow::Builder::max_keys) of the in-process limiter that
    /// [`Fallback::LimitLocally`] keeps for each limit. The default is 1,048,576. It does not limit
    /// the number of keys on the server.
    pub fn fallback_max_keys(self, max_keys: usize) -> Self {
        Self { fallback_max_keys: Some(max_keys), ..self }
    }

    /// Sets a function that is called for outages, and for each decision that is made without the
    /// server.
    ///
    /// It replaces the default observer, which logs every event except individual decisions. It
    /// must not block, because outages are reported on the thread that runs every limiter's
    /// connections.
    pub fn observer(self, observer: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        Self { observer: Observer(Arc::new(observer)), ..self }
    }

    /// For tests: takes the time from `clock` instead of the server. Keys on the server then expire
    /// an hour later than usual.
    pub fn clock(self, clock: impl Clock) -> Self {
        Self { clock: Some(Arc::new(clock)), ..self }
    }

    /// Trusts these PEM certificates, and not the system's, for a `rediss://` URL.
    #[cfg(feature = "tls")]
    pub fn root_certificates(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.certificates.roots = Some(pem.into());
        self
    }

    /// Presents this PEM certificate chain, with its private key, to a server that asks for one.
    #[cfg(feature = "tls")]
    pub fn client_certificate(
        mut self,
        chain: impl Into<Vec<u8>>,
        key: impl Into<Vec<u8>>,
    ) -> Self {
        self.certificates.chain_and_key = Some((chain.into(), key.into()));
        self
    }

    /// Sets the host name that each server's certificate must match. It does not apply to
    /// sentinels.
    ///
    /// By default a certificate must match the server's own host or, in a cluster, the host in the
    /// URL.
    #[cfg(feature = "tls")]
    pub fn certificate_host(mut self, host: &str) -> Self {
        self.certificates.host = Some(host.to_owned());
        self
    }

    async fn start(&self, plan: &Plan) -> Result<RedisStore, Error> {
        let nodes = self.urls.iter().map(|url| self.node(url)).collect::<Result<_, _>>()?;
        let sentinels = self.sentinel_urls.iter().map(|url| self.sentinel_at(url));
        let seeds = Seeds { nodes, sentinels: sentinels.collect::<Result<_, _>>()? };
        plan.limits().try_for_each(|(_, quota)| quota.validate()).map_err(Error::Quota)?;
        let namespace = Namespace::new(self.namespace.clone())?;
        if let Some(timeout) = self.timeout
            && !(MIN_TIMEOUT..=MAX_TIMEOUT).contains(&timeout)
        {
            return Err(Error::Timeout(timeout));
        }
        let clock = ServerClock::new(self.clock.clone());
        let handed = matches!(clock, ServerClock::Handed(_)).then(|| clock.clone());
        let shared = Shared {
            seeds,
            starts_during_outage: self.starts_during_outage,
            is_sharded: false.into(),
            script: Script::new(handed),
            tables: Tables::new(self.fallback, self.fallback_max_keys, clock),
            observer: self.observer.clone(),
            timeouts: Timeouts::new(self.timeout),
        };
        for (name, quota) in plan.limits() {
            shared.open(&namespace, name, quota).map_err(Error::Fallback)?;
        }
        Ok(RedisStore { router: server::start(shared).await?, namespace: namespace.into() })
    }

    fn node(&self, url: &str) -> Result<Endpoint, Error> {
        let mut node = Endpoint::parse(url)?;
        if let Some(adjust) = &self.adjust {
            node.info = adjust(node.info);
        }
        node.credentials.clone_from(&self.credentials);
        #[cfg(feature = "tls")]
        return node.secured(&self.certificates, self.sentinel_urls.is_empty());
        #[cfg(not(feature = "tls"))]
        Ok(node)
    }

    fn sentinel_at(&self, url: &str) -> Result<Endpoint, Error> {
        let sentinel = Endpoint::parse(url)?;
        #[cfg(feature = "tls")]
        if let redis::ConnectionAddr::TcpTls { .. } = sentinel.info.addr() {
            let certificates = server::Certificates { host: None, ..self.certificates.clone() };
            return sentinel.secured(&certificates, false);
        }
        Ok(sentinel)
    }
}

impl Builder {
    /// Connects to the server, or to every primary of its cluster, and runs a trial check on each
    /// to verify that it counts correctly.
    ///
    /// The connections run on a background thread that all limiters share, and that ends when the
    /// last limiter is dropped. You can therefore make this and every other call from any thread or
    /// runtime, however busy it is.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, or if a server cannot be reached, refuses the password, does
    /// not let the script write or counts wrongly.
    pub async fn connect(self) -> Result<RedisLimiter, Error> {
        self.start(&self.limits.into()).await.map(RedisLimiter::new)
    }
}

impl Builder<Plan> {
    /// Connects in the same way as for a [`RedisLimiter`], and runs a trial check for each limit of
    /// the plan.
    ///
    /// # Errors
    ///
    /// Fails for the same reasons as connecting a [`RedisLimiter`].
    pub async fn connect(self) -> Result<Budget, Error> {
        let store = self.start(&self.limits).await?;
        Budget::in_store(Arc::new(store), self.limits).map_err(Error::Fallback)
    }
}

impl<T: fmt::Debug> fmt::Debug for Builder<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("namespace", &self.namespace)
            .field("limits", &self.limits)
            .field("timeout", &self.timeout)
            .field("fallback", &self.fallback)
            .finish_non_exhaustive()
    }
}
