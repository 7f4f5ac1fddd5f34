package dev.edgesdk.core;

import java.io.IOException;

/** A failure that the user can act on: where it is, what caused it and what to do next. */
public final class EdgeException extends IOException {
    private static final long serialVersionUID = 1;

    final String place;
    final String reason;
    final String nextStep;

    public EdgeException(Object place, String reason, String nextStep) {
        super(place + ": " + reason + ". " + nextStep);
        this.place = place.toString();
        this.reason = reason;
        this.nextStep = nextStep;
    }

    /** Any failure in the same three parts. */
    public static EdgeException of(Throwable error) {
        if (error instanceof EdgeException) {
            return (EdgeException) error;
        }
        String reason = error.getClass().getSimpleName() + " (" + firstLine(error) + ")";
        return new EdgeException("the app", reason, "Check the phone's free memory and storage, and try again.");
    }

    /** A library's error, cut to what fits inside one of our messages. */
    public static String firstLine(Throwable error) {
        return error.getMessage() == null ? error.getClass().getSimpleName() : error.getMessage().split("\n", 2)[0];
    }
}
