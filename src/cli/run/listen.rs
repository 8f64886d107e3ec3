//! `--listen`: starts the server with a token that outlives the process, and says how to get in.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, IsTerminal, Write};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use crate::cli::Failure;
use crate::config::{Config, Listen, check_token};
use crate::live::Handle;
use crate::web::{self, Server};

impl From<web::Error> for Failure {
    fn from(error: web::Error) -> Self {
        Self::other(format_args!(
            "{error}. Choose another address or port for --listen"
        ))
    }
}

/// Serves HTTP, if that is asked for, until the result is dropped.
pub fn serve(config: &Config, handle: &Handle) -> Result<Option<Server>, Failure> {
    let Some(Listen(address)) = config.listen else {
        return Ok(None);
    };
    let (token, place) = match config.token.clone() {
        Some(token) => (Some(token), "is the one that you set".into()),
        None => match token_path().and_then(|path| Ok((keep_token(&path)?, path))) {
            Ok((token, path)) => (Some(token), format!("is in {}", path.display())),
            Err(error) => {
                tracing::warn!(
                    "cannot keep a token: {error}. Set --token, or XDG_STATE_HOME to a folder of your own"
                );
                (
                    None,
                    "is for this run only, and is shown only on a terminal".into(),
                )
            }
        },
    };
    let server = web::serve(address, token.as_deref(), handle)?;
    // Logs are read by others, and pasted into bug reports.
    if config.token.is_none() && io::stderr().is_terminal() {
        tracing::info!("serving {} (the token {place})", server.url());
    } else {
        let url = server.url().split('?').next().unwrap_or_default();
        tracing::info!(
            "serving {url} (open it and enter the token, or add ?token=TOKEN; the token {place})"
        );
    }
    Ok(Some(server))
}

fn token_path() -> io::Result<PathBuf> {
    let of_service = std::env::var_os("STATE_DIRECTORY").unwrap_or_default();
    if let Some(folder) = std::env::split_paths(&of_service).find(|path| path.is_absolute()) {
        return Ok(folder.join("token"));
    }
    let base = etcetera::choose_base_strategy().map_err(io::Error::other)?;
    // Windows has no state folder. Its cache folder is the one that does not roam.
    let folder = base.state_dir().unwrap_or_else(|| base.cache_dir());
    Ok(folder.join("unbabble").join("token"))
}

/// The token in the file, which is made if there is none that can be trusted.
fn keep_token(path: &Path) -> io::Result<String> {
    let create = || {
        let (folder, mut builder) = (path.parent().unwrap_or(path), DirBuilder::new());
        #[cfg(unix)]
        builder.mode(0o700);
        builder.recursive(true).create(folder)?;
        // It has mode 0600 from the start.
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(file, "{}", web::random_token()?)?;
        file.as_file().sync_data()?;
        // If another run was quicker, both use its token.
        let placed = file.persist_noclobber(path);
        read_token(path).map_err(|error| placed.err().map_or(error, Into::into))
    };
    let kept = read_token(path).or_else(|error| {
        if error.kind() != ErrorKind::NotFound && fs::remove_file(path).is_ok() {
            tracing::warn!("replacing the token in {}: {error}", path.display());
        }
        create()
    });
    kept.map_err(|error| io::Error::other(format!("{}: {error}", path.display())))
}

fn read_token(path: &Path) -> io::Result<String> {
    let mut options = File::options();
    #[cfg(unix)]
    options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    let file = options.read(true).open(path)?;
    #[cfg(unix)]
    {
        // SAFETY: it takes nothing and cannot fail.
        let (found, user) = (file.metadata()?, unsafe { libc::geteuid() });
        if found.uid() != user || found.mode() & 0o077 != 0 {
            return Err(io::Error::other("other users have access to it"));
        }
    }
    let token = io::read_to_string(file)?.trim().to_owned();
    check_token(&token).map_err(io::Error::other)?;
    Ok(token)
}
