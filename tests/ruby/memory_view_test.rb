# frozen_string_literal: true

require 'exporter'
require_relative 'helper'

class MemoryViewTest < ContextTest
  def matrix = @matrix ||= context.eval('double[2][2]')

  def teardown
    assert_equal 0, Exporter.open
    super
  end

  def test_every_numeric_format_is_read_with_its_strides
    { -4 => %w[c s i l l! q j s> l< q> f e g d E G], 200 => %w[C S I L L! Q J n N v V] }
      .each do |last, formats|
      formats.each do |format|
        matrix.copyFrom(Exporter.new([1, 2, 3, last].pack("#{format}*"), format, 2, 2))
        assert_equal [[1, 3], [2, last]], matrix.to_a, format
      end
    end
  end

  def test_only_writable_memory_is_written
    matrix[0..] = [[1, 2], [3, 4]]
    target = Exporter.new("\0" * 8, 'n', 2, 2)
    matrix.copyTo(target)
    assert_equal [1, 3, 2, 4], target.string.unpack('n*')
    target.string.freeze
    assert_raises(Polykern::Error) { matrix.copyTo(target) }
  end

  def test_elements_that_are_not_one_number_are_refused
    %w[ff f2 fx4 ?].each do |format|
      assert_fails(:type) { matrix.copyFrom(Exporter.new("\0" * 32, format, 2, 2)) }
    end
  end
end
