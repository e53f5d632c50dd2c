//! The UDP echo server of `bench/echo`: one `recvfrom` and one `sendto` for each datagram.
//!
//! A datagram that starts with `?` gets the machine's `/proc/uptime` behind its own bytes, so that
//! the client can work out the CPU use without starting a process there.

use std::{fs, io, net::UdpSocket};

fn main() -> io::Result<()> {
    let socket = UdpSocket::bind("0.0.0.0:7")?;
    println!("listening");
    let mut buffer = [0; 2048];
    loop {
        let (len, client) = socket.recv_from(&mut buffer)?;
        // An answer that cannot be sent is one that the client does not count.
        let _ = match &buffer[..len] {
            query @ [b'?', ..] => {
                socket.send_to(&[query, &fs::read("/proc/uptime")?].concat(), client)
            }
            datagram => socket.send_to(datagram, client),
        };
    }
}
