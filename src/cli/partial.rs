//! A file that is not complete yet. It is never hidden, nor open to more users than the one that it replaces.

use std::fs::{File, OpenOptions};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

use tempfile::{NamedTempFile, TempPath};

pub enum Partial {
    /// It vanishes however the process ends.
    #[cfg(target_os = "linux")]
    Unnamed(File),
    /// Where the system has no unnamed files. A killed process leaves it in plain sight.
    Named(TempPath),
}

impl Partial {
    /// Makes the file in `folder`, which must be on `target`'s disk.
    #[cfg_attr(not(unix), allow(unused_variables))]
    pub fn create(folder: &Path, target: &Path) -> io::Result<(File, Self)> {
        let mut options = File::options();
        options.write(true);
        #[cfg(unix)]
        if let Ok(old) = target.metadata() {
            options.mode(old.mode() & 0o666);
            let (file, partial) = Self::open(folder, options)?;
            return keep_readers(&file, target, &old).map(|()| (file, partial));
        }
        Self::open(folder, options)
    }

    fn open(folder: &Path, mut options: OpenOptions) -> io::Result<(File, Self)> {
        #[cfg(target_os = "linux")]
        if let Ok(file) = options.clone().custom_flags(libc::O_TMPFILE).open(folder)
            && Path::new(&linux::path_of(&file)).exists()
        {
            return Ok((file.try_clone()?, Self::Unnamed(file)));
        }
        let (file, path) = named(folder, |path| options.create_new(true).open(path))?.into_parts();
        Ok((file, Self::Named(path)))
    }

    /// Gives it its name, in one step.
    pub fn persist(self, target: &Path, replace: bool) -> io::Result<()> {
        let path = match self {
            // A link cannot replace a file, so it has another name for a moment.
            #[cfg(target_os = "linux")]
            Self::Unnamed(file) => {
                let folder = target.parent().unwrap_or(target);
                named(folder, |path| linux::link(&file, path))?.into_temp_path()
            }
            Self::Named(path) => path,
        };
        match replace {
            true => Ok(path.persist(target)?),
            false => Ok(path.persist_noclobber(target)?),
        }
    }
}

fn named<T>(
    folder: &Path,
    make: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<NamedTempFile<T>> {
    let mut builder = tempfile::Builder::new();
    builder
        .prefix("unbabble-")
        .suffix(".partial")
        .make_in(folder, make)
}

/// The same mode admits other users under another group or access list. Then only the owner is left.
#[cfg(unix)]
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
fn keep_readers(new: &File, target: &Path, old: &std::fs::Metadata) -> io::Result<()> {
    let made = new.metadata()?;
    let same = made.gid() == old.gid() || fchown(new, None, Some(old.gid())).is_ok();
    #[cfg(target_os = "linux")]
    let same = same && linux::acl(linux::path_of(new).as_ref()) == linux::acl(target);
    match same {
        true => Ok(()),
        false => new.set_permissions(PermissionsExt::from_mode(made.mode() & 0o600)),
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, getxattr, linkat};

    use super::{File, Path, io};

    pub fn path_of(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }

    pub fn link(file: &File, path: &Path) -> io::Result<()> {
        linkat(CWD, path_of(file), CWD, path, AtFlags::SYMLINK_FOLLOW).map_err(io::Error::from)
    }

    pub fn acl(path: &Path) -> Option<Vec<u8>> {
        let mut bytes = vec![0; 1 << 16];
        let length = getxattr(path, "system.posix_acl_access", &mut bytes[..]).ok()?;
        Some(bytes[..length].to_vec())
    }
}
