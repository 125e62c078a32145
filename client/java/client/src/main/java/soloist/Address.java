package soloist;

import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Where a coordinator listens. */
record Address(boolean tls, String host, int port) {
    // java.net.URI refuses host names with an underscore, which Compose and Kubernetes users have.
    private static final Pattern URL = Pattern.compile(
            "(?:(?<scheme>https?)://)?(?<host>[a-z0-9._-]+|\\[[0-9a-f:.]+])(?::(?<port>[0-9]{1,5}))?/*");

    /** Reads {@code URL[,URL]}, in order and each once. */
    static List<Address> parseList(String list) {
        // Checked first, because the other messages repeat the address.
        if (list.contains("@")) {
            throw new IllegalArgumentException("a server address takes no user name or password; use a token");
        }
        List<Address> addresses = Arrays.stream(list.split(","))
                .map(String::strip)
                .filter(typed -> !typed.isEmpty())
                .map(Address::parse)
                .distinct()
                .toList();
        if (addresses.isEmpty()) {
            throw new IllegalArgumentException("no server address is given");
        }
        return addresses;
    }

    private static Address parse(String typed) {
        Matcher url = URL.matcher(typed.toLowerCase(Locale.ROOT));
        if (!url.matches()) {
            throw new IllegalArgumentException("server address \"" + typed
                    + "\": expected HOST:PORT, http://HOST:PORT or https://HOST:PORT, with commas between several");
        }
        String scheme = url.group("scheme");
        boolean tls = "https".equals(scheme);
        int usualPort = scheme == null ? 7070 : tls ? 443 : 80;
        int port = url.group("port") == null ? usualPort : Integer.parseInt(url.group("port"));
        if (port < 1 || port > 65_535) {
            throw new IllegalArgumentException("server address \"" + typed + "\": the port must be from 1 to 65535");
        }
        return new Address(tls, url.group("host"), port);
    }

    String authority() {
        return host + ":" + port;
    }

    @Override
    public String toString() {
        return (tls ? "https://" : "http://") + authority();
    }
}
