//! The servers on loopback: nginx and registries at full speed, and some that limit each
//! connection.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

use crate::Shell;

const BYTES_PER_SECOND: f64 = 12e6;
const DELAY: Duration = Duration::from_millis(40);

pub struct Nginx {
    pub http: String,
    pub https: String,
    process: Child,
}

impl Nginx {
    pub fn start(shell: &Shell<'_>) -> Self {
        let [http, https] =
            [listen(), listen()].map(|socket| socket.local_addr().expect("an address"));
        let root = shell.folder.display();
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {root}/nginx;"));
        let config = format!(
            "daemon off; master_process off; pid {root}/nginx.pid; events {{}}
             http {{ access_log off; sendfile on; {}
               server {{ listen {http}; listen {https} ssl; root {root};
                 ssl_protocols TLSv1.3; ssl_certificate {root}/cert.pem; ssl_certificate_key {root}/key.pem;
                 rewrite ^/(\\w+)/release/(.*) /$1/$2; }} }}",
            temporary.join(" ")
        );
        fs::write(shell.folder.join("nginx.conf"), config).expect("a file");
        let process = shell
            .command("nginx")
            .args(["-e", "stderr", "-c", &format!("{root}/nginx.conf")])
            .spawn();
        let nginx = Self {
            http: format!("http://{http}"),
            https: format!("https://{https}"),
            process: process.expect("nginx starts"),
        };
        let is_up = |_: &u32| TcpStream::connect(https).inspect_err(|_| sleep(DELAY)).is_ok();
        (0..100).find(is_up).expect("nginx listens");
        nginx
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// nginx's own limit lets each request have its first second at once, which would flatter ranges.
pub struct Limited {
    pub url: String,
    sent: Arc<AtomicU64>,
}

impl Limited {
    pub fn start(root: PathBuf) -> Self {
        let (listener, sent) = (listen(), Arc::<AtomicU64>::default());
        let server = Self {
            url: format!("http://{}", listener.local_addr().expect("an address")),
            sent: sent.clone(),
        };
        spawn(move || {
            for connection in listener.incoming().flatten() {
                let (root, sent) = (root.clone(), sent.clone());
                spawn(move || serve(&connection, &root, &sent));
            }
        });
        server
    }

    pub fn sent(&self) -> u64 {
        self.sent.load(Relaxed)
    }
}

fn listen() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").expect("a port")
}

fn serve(mut connection: &TcpStream, root: &Path, sent: &AtomicU64) -> io::Result<()> {
    connection.set_nodelay(true)?;
    let mut lines = BufReader::new(connection).lines().map_while(Result::ok);
    while let Some(request) = lines.next() {
        let headers: Vec<_> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
        let path = request.split(' ').nth(1).unwrap_or_default().replace("/release/", "/");
        let mut file = File::open(root.join(path.trim_start_matches('/')))?;
        let size = file.metadata()?.len();
        let range = headers.iter().find_map(|header| {
            let (start, last) = header
                .to_lowercase()
                .strip_prefix("range: bytes=")?
                .split_once('-')
                .map(|(a, b)| (a.parse(), b.parse()))?;
            Some((start.ok()?, last.unwrap_or(size).min(size - 1)))
        });
        let (start, last) = range.unwrap_or((0, size - 1));
        let status = range.map_or("200 OK".to_owned(), |_| {
            format!("206 Partial Content\r\nContent-Range: bytes {start}-{last}/{size}")
        });
        sleep(DELAY);
        let head = format!(
            "HTTP/1.1 {status}\r\nAccept-Ranges: bytes\r\nContent-Length: {}\r\n\r\n",
            last + 1 - start
        );
        connection.write_all(head.as_bytes())?;

        file.seek(SeekFrom::Start(start))?;
        pace(file.take(last + 1 - start), connection, sent)?;
    }
    Ok(())
}

fn pace(mut from: impl Read, mut to: &TcpStream, sent: &AtomicU64) -> io::Result<()> {
    let (mut piece, mut due) = (vec![0; 32 << 10], Instant::now());
    while let length @ 1.. = from.read(&mut piece)? {
        // A late timer is made up for, but not a client that stopped reading.
        due = due.max(Instant::now() - Duration::from_millis(5))
            + Duration::from_secs_f64(length as f64 / BYTES_PER_SECOND);
        sleep(due.saturating_duration_since(Instant::now()));
        to.write_all(&piece[..length])?;
        sent.fetch_add(length as u64, Relaxed);
    }
    Ok(())
}

/// The same limits in front of another server. Returns its own address.
pub fn limited_relay(server: String) -> String {
    let listener = listen();
    let address = listener.local_addr().expect("an address").to_string();
    spawn(move || {
        for client in listener.incoming().flatten() {
            let server = server.clone();
            spawn(move || relay(&client, &TcpStream::connect(server)?));
        }
    });
    address
}

fn relay(mut client: &TcpStream, mut server: &TcpStream) -> io::Result<()> {
    client.set_nodelay(true)?;
    std::thread::scope(|scope| {
        scope.spawn(move || {
            pace(server, client, &AtomicU64::new(0)).and(client.shutdown(Shutdown::Both))
        });
        let mut request = vec![0; 32 << 10];
        while let Ok(length @ 1..) = client.read(&mut request) {
            sleep(DELAY);
            server.write_all(&request[..length])?;
        }
        server.shutdown(Shutdown::Both)
    })
}

/// A server that a script starts at `$ADDRESS`.
pub struct Scripted {
    pub address: String,
    process: Child,
}

impl Scripted {
    pub fn start(shell: &Shell<'_>, script: &str) -> Self {
        let address = listen().local_addr().expect("an address").to_string();
        let process = shell.command("bash").args(["-c", script]).env("ADDRESS", &address).spawn();
        let server = Self { address, process: process.expect("bash starts") };
        let is_up =
            |_: &u32| TcpStream::connect(&server.address).inspect_err(|_| sleep(DELAY)).is_ok();
        (0..100).find(is_up).expect("it listens");
        server
    }

    pub fn registry(shell: &Shell<'_>, storage: &str) -> Self {
        let config = format!(
            "{{version: 0.1, storage: {{filesystem: {{rootdirectory: {storage}}}}}, http: {{addr: '$ADDRESS'}}}}"
        );
        Self::start(shell, &format!("exec docker-registry serve <(echo \"{config}\") 2>/dev/null"))
    }
}

impl Drop for Scripted {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
