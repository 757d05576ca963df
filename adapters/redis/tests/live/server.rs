//! Real servers on loopback, which stop when dropped. The benchmark and the demo's tests use it too.

#![allow(dead_code, reason = "each user needs a part of it")]

use std::fs::{self, File};
use std::net::TcpListener;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use redis::FromRedisValue;
use tempfile::TempDir;

/// Long enough for a loaded machine. Only a failing test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(30);

pub struct Server {
    pub port: u16,
    arguments: Vec<String>,
    directory: TempDir,
    process: Child,
}

/// Below the range that the system hands out, so that a stopped server's port stays free.
fn free_port() -> u16 {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    loop {
        let offset = std::process::id().wrapping_mul(251).wrapping_add(TRIED.fetch_add(1, Relaxed));
        let port = 10_000 + (offset % 20_000) as u16;
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}

fn launch(arguments: &[String], directory: &TempDir) -> Result<Child, String> {
    let log = directory.path().join("log");
    let spawn = |program| {
        Command::new(program)
            .args(["--bind", "127.0.0.1", "--save", ""])
            .args(arguments)
            .current_dir(directory)
            .stdout(File::create(&log)?)
            .spawn()
    };
    let mut process = spawn("valkey-server")
        .or_else(|_| spawn("redis-server"))
        .expect("neither valkey-server nor redis-server is on PATH: run scripts/redis-server");
    let started = Instant::now();
    loop {
        let log = fs::read_to_string(&log).unwrap();
        if log.contains("Ready to accept connections") {
            return Ok(process);
        }
        if process.try_wait().unwrap().is_some() || started.elapsed() > PATIENCE {
            let _ = (process.kill(), process.wait());
            return Err(log);
        }
        sleep(Duration::from_millis(5));
    }
}

impl Server {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// In `extra`, `PORT` stands for the server's port, and `SPARE_PORT` for another free one.
    pub fn start_with(extra: &[&str]) -> Self {
        let mut last_log = String::new();
        for _ in 0..5 {
            let (port, directory) = (free_port(), TempDir::new().unwrap());
            let fill = |argument: &&str| match *argument {
                "PORT" => port.to_string(),
                "SPARE_PORT" => free_port().to_string(),
                other => other.to_owned(),
            };
            let arguments: Vec<_> = ["--port", "PORT"].iter().chain(extra).map(fill).collect();
            match launch(&arguments, &directory) {
                Ok(process) => return Self { port, arguments, directory, process },
                Err(log) => last_log = log,
            }
        }
        panic!("the server did not start:\n{last_log}");
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn connection(&self) -> redis::Connection {
        redis::Client::open(self.url()).unwrap().get_connection().unwrap()
    }

    /// Runs a command whose words are separated by spaces.
    pub fn ask<T: FromRedisValue>(&self, command: &str) -> T {
        let mut words = redis::Cmd::new();
        words.arg(command.split(' ').collect::<Vec<_>>());
        words.query(&mut self.connection()).unwrap_or_else(|error| panic!("{command}: {error}"))
    }

    pub fn run(&self, command: &str) {
        self.ask::<()>(command);
    }

    pub fn keys(&self) -> Vec<String> {
        let mut keys: Vec<String> = self.ask("KEYS *");
        keys.sort();
        keys
    }

    /// The number that follows `label` in INFO, or 0.
    pub fn info(&self, label: &str) -> u64 {
        let info: String = self.ask("INFO everything");
        let after = info.split_once(&format!("\n{label}")).map_or("0", |(_, after)| after);
        after.split(|c: char| !c.is_ascii_digit()).next().unwrap().parse().unwrap()
    }

    pub fn script_runs(&self) -> u64 {
        self.info("cmdstat_evalsha:calls=") + self.info("cmdstat_eval:calls=")
    }

    pub fn kill(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }

    /// Starts a killed server again, empty, on the same port.
    pub fn restart(&mut self) {
        self.process = launch(&self.arguments, &self.directory).unwrap();
    }

    pub fn freeze(&self) {
        self.signal("STOP");
    }

    pub fn thaw(&self) {
        self.signal("CONT");
    }

    fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !done() {
        assert!(started.elapsed() < PATIENCE, "timed out waiting until {what}");
        sleep(Duration::from_millis(20));
    }
}

/// Three primaries with a third of the slots each.
pub struct Cluster {
    pub nodes: Vec<Server>,
}

impl Cluster {
    pub fn start() -> Self {
        let mut cluster = Self { nodes: Vec::new() };
        for (epoch, slots) in ["0 5460", "5461 10922", "10923 16383"].iter().enumerate() {
            let node = Self::node();
            node.run(&format!("CLUSTER SET-CONFIG-EPOCH {}", epoch + 1));
            node.run(&format!("CLUSTER ADDSLOTSRANGE {slots}"));
            cluster.meet(node);
        }
        cluster.wait_until_ready();
        cluster
    }

    fn node() -> Server {
        let settings =
            "--cluster-enabled yes --cluster-port SPARE_PORT --repl-diskless-sync-delay 0";
        Server::start_with(&settings.split(' ').collect::<Vec<_>>())
    }

    fn meet(&mut self, node: Server) {
        let (_, bus_port): (String, u16) = node.ask("CONFIG GET cluster-port");
        for other in &self.nodes {
            other.run(&format!("CLUSTER MEET 127.0.0.1 {} {bus_port}", node.port));
        }
        self.nodes.push(node);
    }

    /// Adds a node with no slots, and returns its index.
    pub fn add_node(&mut self) -> usize {
        self.meet(Self::node());
        self.wait_until_ready();
        self.nodes.len() - 1
    }

    fn wait_until_ready(&self) {
        let ids: Vec<_> = (0..self.nodes.len()).map(|node| self.id(node)).collect();
        for node in &self.nodes {
            wait_until("the cluster is ready", || {
                let known: String = node.ask("CLUSTER NODES");
                ids.iter().all(|id| known.contains(id))
                    && node.ask::<String>("CLUSTER INFO").contains("cluster_state:ok")
            });
        }
    }

    pub fn id(&self, node: usize) -> String {
        self.nodes[node].ask("CLUSTER MYID")
    }

    pub fn url(&self) -> String {
        self.nodes[0].url()
    }
}
