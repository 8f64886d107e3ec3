//! How others on the network reach this machine.

use std::net::Ipv4Addr;

#[cfg(unix)]
pub fn name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: it writes no more than the length given, which leaves the last zero in place.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    let name = std::ffi::CStr::from_bytes_until_nul(&name).unwrap_or_default();
    let name = name.to_str().ok().filter(|name| !name.is_empty());
    name.unwrap_or("localhost").to_owned()
}

#[cfg(not(unix))]
pub fn name() -> String {
    std::env::var("COMPUTERNAME").unwrap_or("localhost".into())
}

/// The address of its first network that is up. Phones often cannot look its name up.
#[cfg(unix)]
pub fn address() -> Option<Ipv4Addr> {
    let mut first = std::ptr::null_mut();
    // SAFETY: the list is read only if it was made, and before it is freed. An address is read as IPv4
    // only if it is there and says that it is.
    unsafe {
        if libc::getifaddrs(&mut first) != 0 {
            return None;
        }
        let found = std::iter::successors(first.as_ref(), |entry| entry.ifa_next.as_ref())
            .filter(|entry| entry.ifa_flags & libc::IFF_RUNNING as u32 != 0)
            .map(|entry| entry.ifa_addr)
            .filter(|at| {
                at.as_ref()
                    .is_some_and(|at| i32::from(at.sa_family) == libc::AF_INET)
            })
            .map(|at| {
                at.cast::<libc::sockaddr_in>()
                    .read_unaligned()
                    .sin_addr
                    .s_addr
            })
            .map(|bits| Ipv4Addr::from(bits.to_ne_bytes()))
            .find(|ip| !ip.is_loopback() && !ip.is_link_local());
        libc::freeifaddrs(first);
        found
    }
}

#[cfg(not(unix))]
pub fn address() -> Option<Ipv4Addr> {
    None
}
