package io.quarkus.amazon.lambda.runtime;

import com.amazonaws.services.lambda.runtime.Context;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/** A function of the JDK alone, under the name that the host starts. An event is lines: a method, and its arguments. */
public class QuarkusStreamHandler {
    public void handleRequest(InputStream in, OutputStream out, Context context) throws Throwable {
        String[] words = new String(in.readAllBytes(), StandardCharsets.UTF_8).split("\n");
        int dot = words[0].indexOf('.');
        var method = Arrays.stream(Class.forName("plain." + words[0].substring(0, dot)).getMethods())
                .filter(one -> one.getName().equals(words[0].substring(dot + 1)))
                .findFirst()
                .orElseThrow();
        try {
            Object result = method.invoke(null, (Object[]) Arrays.copyOfRange(words, 1, words.length));
            out.write(String.valueOf(result).getBytes(StandardCharsets.UTF_8));
        } catch (InvocationTargetException failure) {
            throw failure.getCause();
        }
    }
}
