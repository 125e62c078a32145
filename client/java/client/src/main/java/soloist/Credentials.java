package soloist;

import io.grpc.ChannelCredentials;
import io.grpc.InsecureChannelCredentials;
import io.grpc.Metadata;
import io.grpc.TlsChannelCredentials;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;

/** How the client is let in, and whom it trusts. */
final class Credentials {
    private final Metadata headers = new Metadata();
    private final ChannelCredentials tls;
    private final boolean hasTlsFiles;

    Credentials(String token, Optional<Path> ca, Optional<Path> cert, Optional<Path> key) {
        if (!token.chars().allMatch(c -> c >= ' ' && c <= '~')) {
            throw new IllegalArgumentException("the token must be printable ASCII");
        }
        if (!token.isEmpty()) {
            headers.put(Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER), "Bearer " + token);
        }
        if (cert.isPresent() != key.isPresent()) {
            throw new IllegalArgumentException("a TLS client certificate and its key must be given together");
        }
        hasTlsFiles = ca.isPresent() || cert.isPresent();
        TlsChannelCredentials.Builder builder = TlsChannelCredentials.newBuilder();
        try {
            if (ca.isPresent()) {
                builder.trustManager(pem(ca.get(), "CERTIFICATE", ""));
            }
            if (cert.isPresent()) {
                String hint = "; `openssl pkcs8 -topk8 -nocrypt` converts a key of another form";
                builder.keyManager(pem(cert.get(), "CERTIFICATE", ""), pem(key.orElseThrow(), "PRIVATE KEY", hint));
            }
        } catch (IOException e) {
            throw new IllegalArgumentException("cannot read a TLS file: " + e, e);
        }
        tls = builder.build();
    }

    Metadata headers() {
        return headers;
    }

    ChannelCredentials forChannelTo(Address address) {
        if (address.tls()) {
            return tls;
        }
        // Whoever gives certificates does not expect the token to travel in the clear.
        if (hasTlsFiles) {
            throw new IllegalArgumentException("TLS files are given, but " + address + " does not start with https://");
        }
        return InsecureChannelCredentials.create();
    }

    private static InputStream pem(Path file, String label, String hint) throws IOException {
        byte[] content = Files.readAllBytes(file);
        String start = "-----BEGIN " + label + "-----";
        if (!new String(content, StandardCharsets.US_ASCII).contains(start)) {
            throw new IllegalArgumentException(file + " has no line " + start + hint);
        }
        return new ByteArrayInputStream(content);
    }
}
