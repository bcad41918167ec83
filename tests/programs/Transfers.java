// A deadlock of a monitor and a ReentrantLock, with a thread behind it, and threads that are well.
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

public class Transfers {
	static final Object checking = new Object(), bell = new Object();
	static final ReentrantLock savings = new ReentrantLock();

	static void deposit() {
		synchronized (checking) {
			LockSupport.parkNanos(300_000_000);
			savings.lock();
		}
	}

	static void withdraw() {
		savings.lock();
		LockSupport.parkNanos(300_000_000);
		balance();
	}

	static void balance() {
		synchronized (checking) {
			System.out.println("unreachable");
		}
	}

	static Object listen() throws InterruptedException {
		synchronized (bell) {
			bell.wait();
		}
		return null;
	}

	public static void main(String[] arguments) throws InterruptedException {
		new Thread(Transfers::deposit, "deposit").start();
		new Thread(Transfers::withdraw, "withdraw").start();
		Executors.newSingleThreadExecutor().submit(Transfers::listen);
		Executors.newSingleThreadExecutor().submit(() -> {});
		Thread.sleep(600);
		new Thread(Transfers::balance, "report").start();
		Thread.startVirtualThread(savings::lock);
		System.out.println("ready");
		new CountDownLatch(1).await();
	}
}
