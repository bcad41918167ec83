// variables.c, in Rust.
use std::time::Duration;

#[derive(Debug)]
#[allow(dead_code)]
enum Mode {
    Read,
    Write,
}

#[inline(never)]
fn hold(text: &str, count: usize) {
    let owned = format!("{text}!");
    let some = Some(count as i32);
    let none: Option<&str> = None;
    let mode = Mode::Write;
    let pair = (count, 2.5);
    let words = vec!["a", "b"];
    let all = (&words, &owned, &some, &none, &mode, &pair, &text);
    eprintln!("{all:?}");
    println!("ready");
    std::thread::sleep(Duration::from_secs(1000));
    eprintln!("{all:?}");
}

#[inline(never)]
fn forget(items: &[usize], limit: usize) -> u64 {
    let mut i = 0u64;
    let mut j = 0;
    while j < limit {
        // First, since rustc says where `i` is only from this line on.
        i = i.wrapping_mul(3).wrapping_add(1);
        if unsafe { std::ptr::read_volatile(&items[j]) } == 7 {
            j += 1;
        }
    }
    i
}

fn main() {
    let args: Vec<String> = std::env::args().collect();
    if args[1] == "sleep" {
        hold("größe", args.len());
    }
    println!("ready");
    println!("{}", forget(&vec![7, 7, args.len(), 7], args.len() + 2));
}
