# frozen_string_literal: true

require_relative 'helper'

class ArraysTest < ContextTest
  def test_ranges_pick_what_they_pick_from_an_array
    model = (0...6).to_a
    array = context.array(model, :int32)
    ends = [nil, *-8..8]
    ends.product(ends, [false, true], [nil, 1, 2, 4, -1, -3]) do |first, last, exclusive, step|
      next if step && !first && !last

      range = Range.new(first, last, exclusive)
      key = step ? range.step(step) : range
      expected = slice_or_nil(model, key)
      next assert_equal(expected, array[key].to_a, key.inspect) if expected

      assert_raises(Polykern::BoundsError, RangeError, key.inspect) { array[key] }
    end
  end

  def test_negative_indices_count_from_the_end
    matrix = context.array([[1, 2, 3], [4, 5, 6]], 'int')
    matrix[-2, -1] = 9
    assert_equal [9, 4, [2, 5]], [matrix[0][-1], matrix[-1, -3], matrix[0.., -2].to_a]
  end

  def test_bad_indices_raise
    array = context.eval('int[3]')
    [3, -4, 2**70, -2**70].each { |index| assert_fails(:index, index.to_s) { array[index] } }
    [1.5, [0.5], Object.new].each { |key| assert_raises(Polykern::Error) { array[key] } }
    assert_fails(:index, 'too many') { array[0, 0] }
    assert_fails(:index, 'too many') { array[*[0] * 100] = 1 }
  end

  def test_views_alias_and_assignment_broadcasts
    matrix = context.eval('int[3][2]')
    matrix[1..] = [7, 8]
    matrix[0] = 1
    matrix[0.., 0][2] = 0
    assert_equal [[1, 1], [7, 8], [0, 8]], matrix.to_a
  end

  def test_arrays_are_enumerable
    array = context.array(1..4, :float32)
    assert_equal [10, [2, 4], 4], [array.sum, array.select { _1.to_i.even? }, array.each.size]
    cursor = array.each
    assert_equal [1, 2], [cursor.next, cursor.next]
    assert_equal [3, 7], context.array([[1, 2], [3, 4]], :int8).map(&:sum)
  end

  def test_layout
    array = context.array([[1, 2, 3], [4, 5, 6]], 'short', order: 'F')
    assert_equal [[2, 3], 2, :int16], [array.shape, array.size, array.type]
    assert_equal [1, 2, 3, 4, 5, 6], array.to_bytes.unpack('s*')
    assert_equal Encoding::BINARY, array.to_bytes.encoding
    assert_equal array.to_a, context.array(array, :float64).to_a
    assert_empty context.array([], :int8).to_bytes
  end

  def test_a_string_is_packed_elements_of_the_arrays_type
    array = context.eval('float[3]')
    array.copyFrom([1.5, 2, 3].pack('f*').freeze)
    target = "\0".b * 12
    array.copyTo(target, 2)
    assert_equal [1.5, 2, 0], target.unpack('f*')
    assert_fails(:value, '5 bytes') { array.copyFrom('12345') }
    assert_raises(Polykern::Error) { array.copyFrom('1234') }
  end

  def test_writing_to_a_string_spares_its_copies_and_forgets_what_was_known_of_it
    original = 'a' * 1000
    target = original.dup
    assert_predicate target, :ascii_only?
    context.array([255] * 1000, :uint8).copyTo(target)
    refute_predicate target, :ascii_only?
    assert_equal 'a' * 1000, original
  end

  def test_a_frozen_string_is_not_written
    target = ("\1" * 4).freeze
    assert_raises(Polykern::Error) { context.eval('int[1]').copyTo(target) }
    assert_equal "\1" * 4, target
  end

  def test_a_short_string_is_not_written
    target = "\1" * 7
    assert_raises(Polykern::Error) { context.eval('int[2]').copyTo(target) }
    assert_equal "\1" * 7, target
  end

  def test_a_buffer_is_the_bytes_of_a_struct_with_its_padding
    source = 'struct S { char c; double d; };' \
             '__global__ void k(char a, S s, double *x) { *x = a + s.c + s.d; }'
    run = context.buildkernel(source, 'k').call(1, 1)
    out = context.eval('double[1]')
    padded, packed = %w[cx7d cd].map { Polykern::Buffer.new([20, 0.5].pack(_1), :uint8) }
    run.call(100, padded, out)
    assert_equal [120.5], out.to_a
    assert_fails(:value, 'not 9') { run.call(100, packed, out) }
  end

  def test_what_contains_itself_or_nests_without_end_is_refused
    list = [].tap { _1 << _1 }
    record = {}.tap { _1[:a] = _1 }
    assert_raises(Polykern::Error) { context.array(list, :int32) }
    assert_raises(Polykern::Error) { context.buildkernel('', 'k', defines: record) }
    deep = 'x = []; for i in 0..200000 { x = [x] }; x'
    assert_raises(Polykern::Error, SystemStackError) { context.eval(deep) }
  end

  def test_a_string_is_locked_only_during_the_call
    bytes = [1, 2].pack('l*')
    row = Polykern::Buffer.new(bytes, :int32)
    matrix = context.eval('int[2][2]')
    capture_io { context.print(row, row) }

    meddler = Struct.new(:action) { def to_path = action.call }.new(-> { bytes.clear })
    error = assert_raises(RuntimeError) { context.len(row, meddler) }
    assert_includes error.message, 'locked'
    bytes << 'more'
    assert_fails(:value, '12 bytes') { matrix[0] = row }
  end

  def test_a_buffer_has_a_type_and_a_shape
    matrix = context.eval('double[2][2]')
    matrix[0..] = Polykern::Buffer.new([1, 2].pack('s*'), :int16, 2, 1)
    assert_equal [[1, 1], [2, 2]], matrix.to_a
    assert_fails(:value, 'float32') { Polykern::Buffer.new('', :real) }
    assert_fails(:value, 'shape') { Polykern::Buffer.new('1234', :int8, -2, -2) }
    assert_fails(:value, 'shape') { Polykern::Buffer.new('', :int8, 2**32, 2**32) }
    assert_fails(:type, 'Array') { Polykern::Buffer.new([], :int8) }
  end

  def test_keywords_choose_the_runtimes_reduction
    matrix = context.array([[1, 2], [3, 4]], :int32)
    columns = %i[sum min max].map { |name| matrix.public_send(name, axis: 0).to_a }
    assert_equal [[4, 6], [1, 2], [3, 4]], columns
    assert_equal [13, 2], [matrix[0].sum(10), matrix[0].min { |a, b| b <=> a }]
  end

  def test_random_is_a_function_and_holds_functions
    assert_equal context.random([3], seed: 1).to_a, context.random.uniform([3], seed: 1).to_a
  end

  private

  # Ruby 3.1 starts some negative steps at the wrong element, so the steps are taken here.
  def slice_or_nil(list, key)
    return list[key] if key.is_a?(Range) || !list[key]

    dense = Range.new(key.begin, key.end, key.exclude_end?).step(key.step <=> 0)
    list[dense].each_slice(key.step.abs).map(&:first)
  rescue RangeError
    nil
  end
end
