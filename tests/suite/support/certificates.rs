//! A private certificate authority, and a server's certificate that it has signed.

use std::path::PathBuf;

use super::{Ran, World};

pub struct Certificates {
    pub authority: PathBuf,
    pub server: PathBuf,
    pub server_key: PathBuf,
}

impl Certificates {
    /// The server's is for 127.0.0.1, and not for `localhost`.
    pub fn new(world: &World) -> Self {
        let request = |name: &str, more: &str| {
            let args = format!(
                "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name} -keyout {name}.key -out {name}.pem {more}"
            );
            let mut openssl = world.command(which::which("openssl").unwrap());
            Ran::of(openssl.current_dir(&world.home).args(args.split_whitespace())).ok();
        };
        request("ca", "");
        request(
            "server",
            "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        );
        let [authority, server, server_key] = ["ca.pem", "server.pem", "server.key"].map(|name| world.home.join(name));
        Self { authority, server, server_key }
    }

    /// Puts TLS in front of a plain server, and gives its URL. It ends with the world.
    pub fn serve(&self, world: &World, plain_url: &str) -> String {
        let script = "const [key, cert, to, note] = process.argv.slice(1);
            const server = tls.createServer({ key: fs.readFileSync(key), cert: fs.readFileSync(cert) }, (outer) => {
                const inner = net.connect(new URL(to).port, '127.0.0.1');
                stream.pipeline(outer, inner, outer, () => {});
            }).listen(0, '127.0.0.1', () => fs.writeFileSync(note, `https://127.0.0.1:${server.address().port}`));";
        let mut node = world.command("node");
        node.args(["-e", script])
            .arg(&self.server_key)
            .arg(&self.server)
            .arg(plain_url)
            .arg(world.home.join("tls-url"));
        let mut child = node.spawn().unwrap();
        std::thread::spawn(move || child.wait());
        super::until("the TLS server", || world.read("tls-url"), |url| !url.is_empty())
    }
}
