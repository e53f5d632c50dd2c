//! Just enough HTTP for a scrape. One thread serves all clients, so none can cost more than a slot.

use std::{
    collections::VecDeque,
    io::{ErrorKind::WouldBlock, Read, Write},
    net::{TcpListener, TcpStream},
    thread,
    time::{Duration, Instant},
};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::Exchange;

/// One more pushes out the oldest, so idle connections cannot lock a scraper out.
const MAX_CLIENTS: usize = 32;
const MAX_REQUEST: usize = 8192;
const MAX_HEADERS: usize = 64;
/// From accepting a connection to closing it.
const CLIENT_PATIENCE: Duration = Duration::from_secs(10);
/// For the main loop's reading. Without one the answer is 503, not old numbers.
const PAGE_PATIENCE: Duration = Duration::from_secs(5);
/// How often the server looks for a page and at deadlines, while it has clients.
const TICK: Duration = Duration::from_millis(5);

struct Client {
    stream: TcpStream,
    accepted: Instant,
    wants_body: bool,
    state: State,
}

enum State {
    Reading(Vec<u8>),
    Waiting(Instant),
    /// What is left to write.
    Writing(Vec<u8>),
    Done,
}

pub fn serve(listener: &TcpListener, exchange: &Exchange) {
    let mut clients = VecDeque::<Client>::new();
    loop {
        if clients.is_empty() {
            let _ = poll(&mut [PollFd::new(listener, PollFlags::IN)], None::<&Timespec>);
        }
        // This also bounds the CPU time that any number of clients can take.
        thread::sleep(TICK);
        for stream in listener.incoming().take(MAX_CLIENTS / 2).map_while(Result::ok) {
            if clients.len() == MAX_CLIENTS {
                clients.pop_front();
            }
            if stream.set_nonblocking(true).is_ok() {
                let (accepted, state) = (Instant::now(), State::Reading(Vec::new()));
                clients.push_back(Client { stream, accepted, wants_body: true, state });
            }
        }
        let page = exchange.take().map(|page| page.to_string());
        clients.retain_mut(|client| {
            client.advance(page.as_deref(), exchange);
            !matches!(client.state, State::Done) && client.accepted.elapsed() < CLIENT_PATIENCE
        });
    }
}

impl Client {
    fn advance(&mut self, page: Option<&str>, exchange: &Exchange) {
        self.state = match std::mem::replace(&mut self.state, State::Done) {
            State::Reading(request) => self.read(request, exchange),
            State::Waiting(since) => match page {
                Some(page) => self.answer("200 OK", page),
                None if since.elapsed() < PAGE_PATIENCE => State::Waiting(since),
                None => self.answer("503 Service Unavailable", "the command is not running yet\n"),
            },
            State::Writing(rest) => self.write(rest),
            State::Done => State::Done,
        };
    }

    fn read(&mut self, mut request: Vec<u8>, exchange: &Exchange) -> State {
        let mut bytes = [0; MAX_REQUEST];
        match self.stream.read(&mut bytes[..MAX_REQUEST - request.len()]) {
            Ok(count @ 1..) => request.extend(&bytes[..count]),
            Err(failure) if failure.kind() == WouldBlock => return State::Reading(request),
            _ => return State::Done,
        }
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut parsed = httparse::Request::new(&mut headers);
        match parsed.parse(&request).map(|status| status.is_complete()) {
            Ok(true) => {}
            Ok(false) if request.len() < MAX_REQUEST => return State::Reading(request),
            _ => return self.answer("400 Bad Request", "send an HTTP request of up to 8 KiB\n"),
        }
        self.wants_body = parsed.method != Some("HEAD");
        match (parsed.method, parsed.path.and_then(|path| path.split('?').next())) {
            (Some("GET" | "HEAD"), Some("/metrics")) => {
                exchange.ask();
                State::Waiting(Instant::now())
            }
            (Some("GET" | "HEAD"), _) => self.answer("404 Not Found", "try /metrics\n"),
            _ => self.answer("405 Method Not Allowed", "use GET\n"),
        }
    }

    fn answer(&mut self, status: &str, body: &str) -> State {
        let head = format!(
            "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n\
             Content-Length: {}\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n",
            body.len()
        );
        self.write((head + if self.wants_body { body } else { "" }).into_bytes())
    }

    fn write(&mut self, mut rest: Vec<u8>) -> State {
        match self.stream.write(&rest) {
            Ok(count) if count < rest.len() => State::Writing(rest.split_off(count)),
            Err(failure) if failure.kind() == WouldBlock => State::Writing(rest),
            _ => State::Done,
        }
    }
}
