//! Sends many requests as fast as a server allows, and shows its progress.
//!
//! `cargo run -p ratewindow-reqwest --example bulk -- URL [REQUESTS [WORKERS [BEARER_KEY]]]`

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use http::Extensions;
use ratewindow_reqwest::Paced;
use reqwest::{Request, Response, StatusCode, Url};
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware, Middleware, Next};
use tokio::task::JoinSet;

type Failure = Box<dyn std::error::Error + Send + Sync>;

const USAGE: &str = "usage: bulk URL [REQUESTS [WORKERS [BEARER_KEY]]]";

struct Job {
    url: Url,
    requests: usize,
    workers: usize,
    key: Option<String>,
    started: AtomicUsize,
    done: AtomicUsize,
    refused: AtomicUsize,
}

#[tokio::main]
async fn main() -> ExitCode {
    let Err(failure) = run().await else { return ExitCode::SUCCESS };
    eprintln!("{failure}");
    ExitCode::FAILURE
}

async fn run() -> Result<(), Failure> {
    let job = Arc::new(Job::from_args().ok_or(USAGE)?);
    let client = ClientBuilder::new(reqwest::Client::new())
        .with(Paced::default())
        .with_arc(Arc::clone(&job) as Arc<dyn Middleware>)
        .build();

    let start = Instant::now();
    let mut workers: JoinSet<_> =
        (0..job.workers).map(|_| Arc::clone(&job).work(client.clone())).collect();
    let mut every_second = tokio::time::interval(Duration::from_secs(1));
    loop {
        tokio::select! {
            _ = every_second.tick() => job.show(start),
            finished = workers.join_next() => match finished {
                Some(result) => result??,
                None => break,
            },
        }
    }
    job.show(start);
    Ok(())
}

impl Job {
    fn from_args() -> Option<Self> {
        let mut args = std::env::args().skip(1);
        Some(Self {
            url: args.next()?.parse().ok()?,
            requests: args.next().map_or(Ok(100), |arg| arg.parse()).ok()?,
            workers: args.next().map_or(Ok(16), |arg| arg.parse()).ok().filter(|&n| n > 0)?,
            key: args.next(),
            started: AtomicUsize::new(0),
            done: AtomicUsize::new(0),
            refused: AtomicUsize::new(0),
        })
    }

    async fn work(self: Arc<Self>, client: ClientWithMiddleware) -> Result<(), Failure> {
        while self.started.fetch_add(1, Relaxed) < self.requests {
            let mut request = client.get(self.url.clone());
            if let Some(key) = &self.key {
                request = request.bearer_auth(key);
            }
            request.send().await?.error_for_status()?.bytes().await?;
            self.done.fetch_add(1, Relaxed);
        }
        Ok(())
    }

    fn show(&self, start: Instant) {
        let (done, refused) = (self.done.load(Relaxed), self.refused.load(Relaxed));
        let bar = "#".repeat(30 * done / self.requests.max(1));
        let secs = start.elapsed().as_secs_f64();
        println!("{secs:6.1} s [{bar:30}] {done}/{} done, 429s: {refused}", self.requests);
    }
}

/// Placed after the pacer, this also sees the 429s that the pacer retries.
#[async_trait::async_trait]
impl Middleware for Job {
    async fn handle(
        &self,
        request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> reqwest_middleware::Result<Response> {
        let response = next.run(request, extensions).await?;
        if response.status() == StatusCode::TOO_MANY_REQUESTS {
            self.refused.fetch_add(1, Relaxed);
        }
        Ok(response)
    }
}
