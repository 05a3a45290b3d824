# frozen_string_literal: true

require_relative 'helper'

# Subscripts, operators and tuples, in Ruby's own forms.
class FunctionsTest < ContextTest
  def test_a_range_knows_its_axis_after_new_axes_masks_and_an_ellipsis
    cube = context.arange(24).reshape(2, 3, 4)
    assert_equal [1, 2, 1, 2, 4], cube[nil, 0.., nil, ..-2].shape
    assert_equal [[10, 11], [22, 23]], cube['...', -1, -2..].to_a
    assert_equal [[23, 22, 21, 20]], cube[cube[0.., 0.., 0] > 16, (-1..0) % -1].to_a
    assert_equal [[2, 3]], cube[[[true, false, false], [false] * 3], -2..].to_a
    cube[[1, 0], 0, 0] = [-1, -2]
    assert_equal [-2, -1], cube[0.., 0, 0].to_a
    assert_fails(:index, 'out of range') { cube['...', 5..] }
    assert_fails(:index, 'too many') { cube[cube > 1, 0] }
  end

  def test_operators_work_from_either_side
    a = context.array([1, 2, 4], :int32)
    assert_equal [[9, 8, 6], [2.0, 1.0, 0.5], [-1, -4, -16]], [10 - a, 2 / a, -(a**2)].map(&:to_a)
    assert_equal [false, true, false], ((1.5 < a) & ~(a >= 4)).to_a # rubocop:disable Style/YodaCondition
    assert_equal Complex(0, 4), (1i * a)[2]
    assert_fails(:value, 'broadcast') { a + [1, 2] }
    other = Polykern::Context.open { |closed| closed.ones(1) }
    assert_fails(:state, 'closed') { other + 1 }
  end

  def test_a_name_that_enumerable_has_too_is_chosen_by_its_arguments
    a = context.array([3, 1, 2], :int32)
    assert_equal [[1, 2, 3], [3, 1], [[3, 1], [2]]], [a.sort, a.take(2), a.partition(&:odd?)]
    assert_equal [2, 3], a.take([2, 0]).to_a
    a.sort(axis: 0)
    assert_equal [1, 2, 3], a.to_a
  end

  def test_no_other_name_is_hidden_by_one_of_rubys
    a = context.ones(1)
    inherited = Polykern::Sequence.instance_methods - a.class.instance_methods(false)
    assert_equal %w[length], a.members & (inherited.map(&:name) - ['size'])
    owners = [Polykern.singleton_class, Polykern::Context, Polykern::Value]
    paths = %w[CU linalg fft nn random].flat_map { |name| context.eval(name).members }
    assert_empty (paths & owners.flat_map(&:instance_methods).map(&:name)) - %w[array]
  end

  def test_a_tuple_is_an_array_with_named_items
    found = context.linalg.slogdet([[-1]])
    sign, logarithm = found
    assert_equal [[-1, 0], sign, logarithm], [found, found.sign, found.logabsdet]
    assert_respond_to found, :sign
    assert_raises(NoMethodError) { found.sine }
  end
end
