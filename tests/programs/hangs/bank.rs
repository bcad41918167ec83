// Hangs and their look-alikes in Rust's library. It is run like the programs of scenario.h.
use std::sync::{mpsc, Barrier, Condvar, Mutex, RwLock};
use std::thread;

#[inline(never)]
fn transfer(from: &Mutex<u32>, to: &Mutex<u32>, both_hold_one: &Barrier) {
    let first = from.lock().unwrap();
    both_hold_one.wait();
    *to.lock().unwrap() += *first;
}

fn cross_mutexes() {
    let (savings, checking, barrier) = (Mutex::new(1), Mutex::new(2), Barrier::new(2));
    thread::scope(|scope| {
        scope.spawn(|| transfer(&savings, &checking, &barrier));
        scope.spawn(|| transfer(&checking, &savings, &barrier));
    });
}

#[inline(never)]
fn upgrade() {
    let rates = RwLock::new(1);
    let old = rates.read().unwrap();
    *rates.write().unwrap() += *old;
}

fn idle_waits() {
    let (sender, receiver) = mpsc::channel::<u32>();
    thread::spawn(move || {
        thread::sleep(std::time::Duration::from_secs(3600));
        sender.send(1)
    });
    thread::spawn(move || receiver.recv());
    let (queue, filled) = (Mutex::new(0), Condvar::new());
    drop(filled.wait_while(queue.lock().unwrap(), |count| *count == 0));
}

fn main() {
    println!("ready");
    match std::env::args().nth(1).as_deref() {
        Some("cross_mutexes") => cross_mutexes(),
        Some("upgrade") => upgrade(),
        Some("idle_waits") => idle_waits(),
        _ => std::process::exit(2),
    }
}
