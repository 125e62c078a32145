package soloist.worker;

import soloist.Soloist;

/** Competes for a scheduled job until it is killed, and prints each run's tick and fencing token. */
public final class Worker {
    private Worker() {
    }

    /** Takes the job's name and its schedule. */
    public static void main(String[] arguments) throws InterruptedException {
        if (arguments.length != 2) {
            System.err.println("usage: Worker NAME SCHEDULE");
            System.exit(2);
        }
        try (Soloist soloist = Soloist.fromEnv()) {
            soloist.job(arguments[0]).schedule(arguments[1]).repeat(lease -> {
                System.out.println("ran tick=" + lease.tick().orElseThrow() + " token=" + lease.fencingToken());
                System.out.flush();
            });
        }
    }
}
