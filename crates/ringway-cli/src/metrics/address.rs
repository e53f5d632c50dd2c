//! Where `--metrics` listens.

use std::net::{Ipv4Addr, SocketAddr};

/// Loopback, unless the text names another address.
pub fn parse(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").or(text.strip_prefix(':')).unwrap_or(text);
    let on_loopback = port.parse().map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
    on_loopback
        .or_else(|_| text.parse())
        .map_err(|_| "write a port such as 9100, or an IP address and a port such as 0.0.0.0:9100")
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn only_a_written_address_leaves_loopback() {
        for text in ["9100", ":9100", "localhost:9100"] {
            assert_eq!(parse(text).unwrap().to_string(), "127.0.0.1:9100");
        }
        for text in ["0.0.0.0:9100", "[::1]:9100"] {
            assert_eq!(parse(text).unwrap().to_string(), text);
        }
        for text in ["", ":", "65536", "127.0.0.1", "example:9100", "http://127.0.0.1:9100"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
