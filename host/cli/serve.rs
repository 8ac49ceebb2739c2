//! `tilegpt serve`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use clap::value_parser;
use tilegpt::Limits;
use tilegpt::internals::inert;
use tokio::net::TcpSocket;
use tokio::runtime::Builder;

use crate::failure::Failure;
use crate::model::ModelArguments;
use crate::remark;
use crate::server::{self, Access, Halt, Settings};

const KEY_VARIABLE: &str = "TILEGPT_API_KEY";
/// How many connections may wait to be accepted. A load test opens all of its own at once.
const BACKLOG: u32 = 4096;
/// The threads that read requests. Templates and schemas are walked recursively, so their stacks are a main thread's.
const READERS: usize = 32;
const STACK_BYTES: usize = 8 << 20;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  tilegpt serve
  tilegpt serve --model openai-community/gpt2 --port 0
  TILEGPT_API_KEY=$(cat key.txt) tilegpt serve --host 0.0.0.0")]
pub struct Arguments {
    /// The address or name to listen on; 0.0.0.0 lets other machines in
    #[arg(long, default_value = "127.0.0.1")]
    host: String,

    /// The port to listen on; 0 takes a free one
    #[arg(long, default_value_t = 8000)]
    port: u16,

    /// Answer only clients that send this key; TILEGPT_API_KEY keeps it out of the list of processes
    #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
    api_key: Option<OsString>,

    /// The model's name in requests [default: as --model gives it]
    #[arg(long, value_name = "NAME")]
    served_model_name: Option<String>,

    /// The most sequences that may run or wait; a request for more gets 429
    #[arg(long, value_name = "N", default_value_t = 2048, value_parser = value_parser!(u32).range(1..))]
    max_sequences: u32,

    /// Drop a client that is idle, takes this long to send a request, or reads nothing for as long
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = value_parser!(u32).range(1..))]
    client_timeout: u32,

    #[command(flatten)]
    model: ModelArguments,
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let Arguments { host, port, model, .. } = &arguments;
    let access = access(&arguments)?;
    let unusable = |error| Failure::input(&format!("cannot listen on {host}, port {port}"), error);
    // An address that is taken is reported before a model is fetched, and clients are refused until it has loaded.
    let (socket, address) = bind(host, *port).map_err(unusable)?;
    if matches!(access, Access::Open { .. }) && !address.ip().to_canonical().is_loopback() {
        remark(format_args!("warning: anyone who can reach {address} can use this server; set {KEY_VARIABLE}\n"));
    }
    let name = arguments.served_model_name.clone().unwrap_or_else(|| model.name(true).display().to_string());
    let announcement = format!("serving {} at http://{address}", inert(&name, &[]));
    let client_timeout = Duration::from_secs(arguments.client_timeout.into());
    let settings = Settings { name, access, max_sequences: arguments.max_sequences, client_timeout };
    let loaded = model.load_with(true, Limits::default().serves(true))?;
    if loaded.device.is_gpu() {
        server::warm_up(&loaded.model)?;
    }

    let mut runtime = Builder::new_multi_thread();
    runtime.enable_all().max_blocking_threads(READERS).thread_stack_size(STACK_BYTES);
    let runtime = runtime.build().map_err(Halt::from)?;
    let outcome = runtime.block_on(async {
        let listener = socket.listen(BACKLOG).map_err(unusable)?;
        // A server is of use even if nobody reads its stdout.
        Ok(server::run(loaded.model, listener, settings, || drop(writeln!(io::stdout(), "{announcement}"))).await?)
    });
    // What is still being read has no client left.
    runtime.shutdown_background();
    outcome
}

/// An empty key is refused, since it is what a secret that went missing looks like.
fn access(arguments: &Arguments) -> Result<Access, Failure> {
    let (source, key) = match (&arguments.api_key, std::env::var_os(KEY_VARIABLE)) {
        (Some(key), _) => ("--api-key", key.clone()),
        (None, Some(key)) => (KEY_VARIABLE, key),
        (None, None) => return Ok(Access::Open { host: arguments.host.clone() }),
    };
    let key = key.to_string_lossy();
    let key = key.trim_start_matches('\u{feff}').trim();
    if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Failure::input(source, "a key must be one or more ASCII letters, digits or punctuation marks"));
    }
    Ok(Access::key(key))
}

fn bind(host: &str, port: u16) -> io::Result<(TcpSocket, SocketAddr)> {
    let addresses = (host.trim_matches(['[', ']']), port).to_socket_addrs()?;
    let address = addresses.min_by_key(SocketAddr::is_ipv6).ok_or(io::ErrorKind::AddrNotAvailable)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    // Otherwise a restart would have to wait for the last run's connections to time out.
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    let address = socket.local_addr()?;
    Ok((socket, address))
}
