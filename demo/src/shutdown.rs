use std::io;

use tokio::sync::watch;

/// Tells the server and its event streams that it is time to stop.
#[derive(Clone)]
pub struct Shutdown(watch::Receiver<()>);

impl Shutdown {
    /// Listens for Ctrl-C from now on.
    pub fn on_ctrl_c() -> io::Result<Self> {
        #[cfg(unix)]
        let mut ctrl_c = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt())?;
        #[cfg(windows)]
        let mut ctrl_c = tokio::signal::windows::ctrl_c()?;
        let (sender, receiver) = watch::channel(());
        tokio::spawn(async move {
            ctrl_c.recv().await;
            drop(sender);
        });
        Ok(Self(receiver))
    }

    pub async fn begun(mut self) {
        let _sender_dropped = self.0.changed().await;
    }
}
