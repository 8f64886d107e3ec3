//! Shows and steers a live run over HTTP: the page, its API and what monitoring reads.
//!
//! One thread reads a tap and prepares each stream once, for all clients. Another serves them. No audio
//! thread ever waits for either.
//!
//! ```
//! let handle = unbabble::live::Handle::default();
//! let server = unbabble::web::serve(([127, 0, 0, 1], 0).into(), None, &handle)?;
//! assert!(server.url().starts_with("http://127.0.0.1:"));
//! # Ok::<(), unbabble::web::Error>(())
//! ```

mod api;
mod connections;
mod feed;
mod guard;
mod monitoring;
mod page;
mod replay;
mod shared;
mod spectra;
mod streams;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread;

use axum::middleware;
use tokio::sync::oneshot;

use crate::live::Handle;
use connections::Listener;
use guard::Guard;
pub(crate) use guard::random_token;
use shared::Shared;
pub use shared::Simulation;

/// Why the server cannot start.
#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}: {cause}")]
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
    shared: Arc<Shared>,
    _stop: oneshot::Sender<()>,
}

impl Server {
    /// What to open in a browser. It holds the token, if one is needed.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Whether a page or another program is watching or steering.
    pub(crate) fn is_attended(&self) -> bool {
        self.shared.is_attended()
    }
}

/// Starts serving. Port 0 takes any free one. If no token is given, one is made up: see [`Server::url`].
pub fn serve(address: SocketAddr, token: Option<&str>, handle: &Handle) -> Result<Server, Error> {
    start(address, token, Shared::new(handle, None)).map_err(|cause| Error { address, cause })
}

/// Like [`serve`], with a simulated room that clients can see and change. On loopback no token is made up.
pub fn serve_demo(
    address: SocketAddr,
    token: Option<&str>,
    handle: &Handle,
    room: &(impl Simulation + Clone + 'static),
) -> Result<Server, Error> {
    let shared = Shared::new(handle, Some(Box::new(room.clone())));
    start(address, token, shared).map_err(|cause| Error { address, cause })
}

fn start(address: SocketAddr, token: Option<&str>, shared: Shared) -> io::Result<Server> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let (listener, address) = {
        let _inside = runtime.enter();
        Listener::bind(address)?
    };
    let token = match token {
        None if shared.room.is_some() && address.ip().is_loopback() => None,
        None | Some("") => Some(random_token()?),
        Some(given) => Some(given.to_owned()),
    };
    let guard = Arc::new(Guard::new(address, token));
    let url = guard.url();
    let shared = Arc::new(shared);
    let routes = monitoring::routes(&shared.handle)
        .merge(api::routes(&shared))
        .merge(page::routes())
        .layer(middleware::from_fn_with_state(guard, guard::admit));
    let (_stop, stopped) = oneshot::channel();
    thread::Builder::new().name("web".into()).spawn(move || {
        runtime.spawn(axum::serve(listener, routes).into_future());
        // Nothing is ever sent: it ends when the server is dropped.
        let _ = runtime.block_on(stopped);
    })?;
    let fed = Arc::downgrade(&shared);
    thread::Builder::new()
        .name("web-feed".into())
        .spawn(move || feed::run(&fed))?;
    Ok(Server { url, shared, _stop })
}
