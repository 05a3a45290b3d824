package polykern;

/**
 * A complex number: an element of a complex array, an operand, or a kernel's argument.
 *
 * @param real the real part
 * @param imag the imaginary part
 */
public record Complex(double real, double imag) {
}
