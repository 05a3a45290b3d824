# frozen_string_literal: true

require 'pathname'
require 'polykern/polyglot'
require_relative 'helper'

class ValuesTest < ContextTest
  # A sequence that asks a block for its elements.
  class Computed
    attr_reader :size

    def initialize(size, &element)
      @size = size
      @element = element
    end

    def [](index) = @element.call(index)
  end

  def copy_of(sequence, type = 'double') = context.DeviceArray.map(type, sequence).to_a

  def printed(*values) = capture_io { context.print(*values) }.first

  def test_integers_are_exact_to_64_bits
    limits = [-2**63, -2**62 - 1, 2**62, (2**63) - 1]
    assert_equal limits, copy_of(limits, 'int64')
    assert_equal [(2**64) - 1], copy_of([(2**64) - 1], 'uint64')
    [2**64, -2**63 - 1].each { |number| assert_fails(:value, '64 bits') { copy_of([number]) } }
  end

  def test_other_numbers_and_sequences
    assert_equal [0.25, 1e300], copy_of([1/4r, 1e300])
    assert_equal [1, 2, 3], copy_of(1..3)
    assert_equal [0, 1, 4], copy_of(Computed.new(3) { |index| index**2 })
  end

  def test_a_complex_number_is_no_list
    number = Complex(3, 4)
    pair = context.eval('double[2]')
    assert_equal 5, context.abs(number)
    assert_equal number * 2, context.sum([number, number])
    assert_fails(:type, 'complex number') { pair[0..] = number }
    assert_fails(:type, 'complex number') { copy_of(number) }
    context.BLAS.cublasZaxpy(1, number, context.array([0, 1], :double), 1, pair, 1)
    assert_equal [-4, 3], pair.to_a
    assert_equal number, context.Map(->(same) { same }, context.Map.arg('z')).call(number)
  end

  def test_text_in_any_encoding_arrives_as_utf8
    ['größe', 'größe'.encode('ISO-8859-1'), 'größe'.encode('UTF-16LE'), 'größe'.b, :größe,
     Pathname('größe')].each { |text| assert_equal "größe\n", printed(text) }
    assert_equal 'größe', context.eval('"größe"'.encode('ISO-8859-1'))
    assert_fails(:value, 'NUL') { context.eval("1\0") }
    assert_fails(:type, 'Integer') { context.eval(1) }
  end

  def test_members_are_methods
    array = context.eval('int[2]')
    assert_respond_to array, :free
    refute_respond_to array, :fry
    assert_predicate array[:free], :callable?
    refute array.isMemoryFreed
    assert_fails(:type, 'no arguments') { array.isMemoryFreed(1) }
    assert_fails(:name, 'fry') { array.fry }
    array.free
    assert array.isMemoryFreed
    assert_fails(:state) { array[0] }
  end

  def test_values_work_with_rubys_idioms
    namespace = context.eval('CU')
    assert_equal [namespace], [[namespace], context.eval('CU')].flatten.uniq
    assert_equal [[1], [2]], [1, 2].map(&namespace.DeviceArray('int')).map(&:shape)
    assert_match(/\A#<Polykern::DeviceArray .*int32/, context.eval('int[2]').inspect)
    assert_raises(TypeError) { namespace.dup }
    assert_raises(TypeError) { context.dup }
  end

  def test_keywords_reach_the_callee
    source = '__global__ void k(int *x) { *x = N; }'
    array = context.eval('int[1]')
    context.buildkernel(source, 'k', options: ['-DN=4']).call([1, 1], 1).call(array)
    assert_equal 4, array[0]
    assert_raises(Polykern::Error) { context.buildkernel(source, 'k', colour: 1) }
  end

  def test_hashes_structs_and_objects_are_records
    tally = Struct.new(:count) # rubocop:disable Lint/StructNewOverride
    records = [{ count: 1 }, { 'count' => 2 }, tally.new(3), Class.new { def count = 4 }.new]
    assert_equal [1, 2, 3, 4], context.shred(records)[:count].to_a
    assert_equal [5], context.shred({ count: [5] })[:count]
    assert_fails(:name, 'colour') { context.shred(records).colour.to_a }
  end

  def test_map_takes_rubys_callables
    map = context.Map
    xs = map.arg('points').shred.x
    weigh = map.call(->(x, n) { x.sum * n }, xs.map(context.DeviceArray.map('int')), map.size(xs))
    assert_equal 6, weigh.call([{ x: 1 }, { x: 2 }])
    assert_equal 'B', map.call(:upcase.to_proc, map.arg('words')[1]).call(%w[a b])
    assert_equal [xs], [xs].flatten
  end

  def test_errors_are_builtins_too
    assert_raises(IndexError) { context.eval('int[1]')[1] }
    assert_raises(TypeError) { context.eval('int[1]')[0] = 'one' }
    assert_raises(ArgumentError) { Polykern::Context.new(backend: 'abacus') }
    assert_raises(NameError) { context.eval('nothing') }
    assert_fails(:compile, 'oops') { context.buildkernel('__global__ void k() { oops; }', 'k') }
  end

  def test_any_exit_from_a_callback_comes_back_as_itself_and_writes_nothing
    array = context.array([1, 2], :int32)
    error = Class.new(Exception).new # rubocop:disable Lint/InheritException
    failing = ->(&leave) { array.copyFrom(Computed.new(2) { _1.zero? ? 9 : leave.call }) }
    assert_same error, assert_raises(error.class) { failing.call { raise error } }
    assert_equal 5, catch(:out) { failing.call { throw :out, 5 } }
    assert_equal(6, failing.call { break 6 })
    assert_nil Thread.new { failing.call { Thread.exit } }.value
    assert_equal [1, 2], array.to_a
  end

  def test_a_callback_may_call_polykern_and_switch_fibers
    inner = Computed.new(2) { |index| Fiber.yield(index) }
    fibers = Array.new(3) { Fiber.new { copy_of(Computed.new(1) { copy_of(inner).sum }) } }
    results = {}
    until results.size == fibers.size
      fibers.select(&:alive?).each do |fiber|
        result = fiber.resume(fibers.index(fiber))
        results[fibers.index(fiber)] = result unless fiber.alive?
      end
    end
    assert_equal({ 0 => [0], 1 => [2], 2 => [4] }, results)
  end

  def test_endless_recursion_through_callbacks_is_a_system_stack_error
    endless = Computed.new(1) { copy_of(endless) }
    assert_raises(SystemStackError) { copy_of(endless) }
    assert_equal [1], copy_of([1])
  end

  def test_a_fiber_can_compile
    source = "#include <type_traits>\n" \
             'template <int N> struct Sum { static const int value = N + Sum<N - 1>::value; };' \
             'template <> struct Sum<0> { static const int value = 0; };' \
             "__global__ void k(int *x) { *x = Sum<150>::value; } // #{rand}"
    assert_equal 'k', Fiber.new { context.buildkernel(source, 'k').name }.resume
  end

  def test_closing_inside_a_callback_is_safe
    array = context.eval('int[1]')
    closing = Computed.new(1) do
      context.close
      assert_fails(:state) { array[0] }
      1
    end
    array.copyFrom(closing)
    assert array.isMemoryFreed
  end

  def test_contexts
    array = Polykern::Context.open(backend: 'cpu', execution: nil) do |own|
      assert_equal ['cpu', 0], [own.backend, own.stats[:launches]]
      own.eval('int[1]')
    end
    assert_fails(:state) { array[0] }
    assert_includes array.inspect, 'DeviceArray'
    2.times { context.close }
    assert_predicate context, :closed?
    assert_fails(:state) { context.eval('1') }
  end

  def test_polyglot
    assert_equal Polykern.eval('CU'), Polyglot.eval('grcuda', 'CU')
    assert_equal 3, Polyglot.eval(:ruby, '1 + 2')
    assert_fails(:value, 'No language for id js') { Polyglot.eval('js', '1') }
  end
end
