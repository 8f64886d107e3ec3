//! Shows a live run over HTTP. It has one thread of its own, and no audio thread ever waits for it.
//!
//! ```
//! let handle = unbabble::live::Handle::default();
//! let server = unbabble::web::serve(([127, 0, 0, 1], 0).into(), None, &handle)?;
//! assert!(server.url().starts_with("http://127.0.0.1:"));
//! # Ok::<(), unbabble::web::Error>(())
//! ```

mod connections;
mod guard;
mod watch;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread;

use axum::middleware;
use tokio::sync::oneshot;

use crate::live::Handle;
use connections::Listener;
use guard::Guard;

/// Why the server cannot start.
#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}: {cause}. Choose another address or port for --listen")]
pub struct Error {
    /// What was asked for.
    pub address: SocketAddr,
    /// What the system said.
    pub cause: io::Error,
}

/// A running server. Dropping it stops it.
#[must_use = "dropping it stops the server"]
pub struct Server {
    url: String,
    _stop: oneshot::Sender<()>,
}

impl Server {
    /// What to open in a browser. It holds the token, if one is needed.
    pub fn url(&self) -> &str {
        &self.url
    }
}

/// Starts serving. Port 0 takes any free one. Beyond loopback, a token is made up if none is given.
pub fn serve(address: SocketAddr, token: Option<&str>, handle: &Handle) -> Result<Server, Error> {
    start(address, token, handle).map_err(|cause| Error { address, cause })
}

fn start(address: SocketAddr, token: Option<&str>, handle: &Handle) -> io::Result<Server> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let (listener, address) = {
        let _inside = runtime.enter();
        Listener::bind(address)?
    };
    let guard = Arc::new(Guard::new(address, token)?);
    let url = guard.url();
    let routes = watch::routes(handle).layer(middleware::from_fn_with_state(guard, guard::admit));
    let (_stop, stopped) = oneshot::channel();
    thread::Builder::new().name("web".into()).spawn(move || {
        runtime.spawn(axum::serve(listener, routes).into_future());
        // Nothing is ever sent: it ends when the server is dropped.
        let _ = runtime.block_on(stopped);
    })?;
    Ok(Server { url, _stop })
}
