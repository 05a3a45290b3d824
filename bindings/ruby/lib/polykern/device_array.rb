# frozen_string_literal: true

module Polykern
  # An array that kernels and Ruby share, or a view of one.
  class DeviceArray
    OPERATORS = {
      '+': :add, '-': :subtract, '*': :multiply, '/': :divide, '%': :remainder, '**': :power,
      '&': :bitwise_and, '|': :bitwise_or, '^': :bitwise_xor, '<<': :left_shift, '>>': :right_shift,
      '<': :less, '<=': :less_equal, '>': :greater, '>=': :greater_equal
    }.freeze

    # Stands for the number in `2 * array`.
    LeftOperand = Struct.new(:number, :builtins) do
      OPERATORS.each do |operator, name|
        define_method(operator) { |array| builtins[name].call(number, array) }
      end
    end
    private_constant :OPERATORS, :LeftOperand

    OPERATORS.each do |operator, name|
      define_method(operator) { |other| builtins[name].call(self, other) }
    end

    def -@ = builtins[:negative].call(self)
    def ~ = builtins[:invert].call(self)
    def coerce(number) = [LeftOperand.new(number, builtins), self]

    # The elements as nested Arrays.
    def to_a = shape.size == 1 ? super : map(&:to_a)

    # Enumerable defines these too. Keywords, such as axis:, or an array as argument choose the
    # runtime's method.
    %i[sum min max sort take partition].each do |name|
      define_method(name) do |*args, **keywords, &block|
        is_enumerables = keywords.empty? && (block || args.none?(Enumerable))
        is_enumerables ? super(*args, &block) : self[name].call(*args, **keywords)
      end
    end

    # These call the runtime's methods, and also accept a String of packed elements.
    # rubocop:disable Naming/MethodName
    def copyFrom(other, *count) = self[:copyFrom].call(packed(other), *count)
    def copyTo(other, *count) = self[:copyTo].call(packed(other), *count)
    # rubocop:enable Naming/MethodName

    private

    def packed(other) = other.is_a?(String) ? Buffer.new(other, type) : other
  end
end
