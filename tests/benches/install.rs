//! A 1 GiB install, against only decrypting, writing, copying and syncing its bytes.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use vpod::wire::secure::Cipher;
use zip::write::SimpleFileOptions;

use crate::figures::{Samples, compare, millis, report};
use crate::query::round_trip;
use crate::support::*;

const MEBIBYTES: usize = 1024;
pub const KEY: &str = "1111111111111111111111111111111111111111111111111111111111111111";

pub fn measure() {
    let server = Server::start("--pods 2 --data-dir data");
    server.ctl(&format!("provision --all --key {KEY}")).ok();
    let block = write_package(&server.path("big.zip"));

    let memory_before = f64::from(memory_kib(&server.process, "VmRSS"));
    let (mut bystander, mut round_trips) = (server.console(2), Vec::new());
    let install = || {
        server.ctl("restore --pod 1 --wipe-games").ok();
        let elapsed = std::thread::scope(|scope| {
            let line = format!("console install --pod 1 --key {KEY} big.zip");
            let server = &server;
            let installing = scope.spawn(move || millis(|| server.ctl(&line).ok()));
            while !installing.is_finished() {
                round_trips.push(round_trip(&mut bystander));
                std::thread::sleep(Duration::from_millis(2));
            }
            installing.join().unwrap()
        });
        rate(elapsed)
    };
    compare("install of 1 GiB, MiB a second", 5, install, || {
        rate(floor(server.home.path(), &block))
    });
    let growth = (f64::from(memory_kib(&server.process, "VmHWM")) - memory_before) / 1024.0;
    report(
        "the server's growth at its peak, MiB",
        format!("{growth:.1}"),
    );
    let slow = Samples::from_iter(round_trips).quantile(0.99);
    report(
        "another pod's round trip meanwhile, 99th percentile, ms",
        format!("{slow:.2}"),
    );
}

pub fn rate(millis: f64) -> f64 {
    MEBIBYTES as f64 / millis * 1000.0
}

/// Returns the mebibyte that it repeats.
pub fn write_package(path: &Path) -> Vec<u8> {
    let mut block = vec![0; 1 << 20];
    rand::fill(&mut block[..]);
    let mut package = zip::ZipWriter::new(File::create(path).unwrap());
    let stored = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    package.start_file("Big/big.bin", stored).unwrap();
    (0..MEBIBYTES).for_each(|_| package.write_all(&block).unwrap());
    package.finish().unwrap().sync_all().unwrap();
    block
}

fn floor(folder: &Path, block: &[u8]) -> f64 {
    let (upload, product) = (folder.join("upload"), folder.join("product"));
    let elapsed = millis(|| {
        let (mut cipher, mut block) = (Cipher::new(&[1; 32], &[2; 16]), block.to_vec());
        let mut file = File::create(&upload).unwrap();
        for _ in 0..MEBIBYTES {
            cipher.apply(&mut block);
            file.write_all(&block).unwrap();
        }
        fs::copy(&upload, &product).unwrap();
        File::options()
            .write(true)
            .open(&product)
            .unwrap()
            .sync_all()
            .unwrap();
    });
    [upload, product]
        .iter()
        .for_each(|file| fs::remove_file(file).unwrap());
    elapsed
}
