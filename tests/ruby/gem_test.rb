# frozen_string_literal: true

require 'tmpdir'
require_relative 'helper'

class GemTest < Minitest::Test
  LIBRARY = ENV.fetch('LIBPOLYKERN')
  REPORT = <<~RUBY
    load './saxpy.rb'
    File.write('loaded', [File.read('/proc/self/maps'), $LOADED_FEATURES].join("\n"))
  RUBY

  def test_the_installed_gem_runs_the_example_without_the_checkout
    Dir.mktmpdir do |folder|
      @folder = folder
      ruby(File.join(ROOT, 'bindings/ruby/pack.rb'), Polykern::VERSION, LIBRARY, 'polykern.gem')
      ruby('-r', 'rubygems/gem_runner', '-e', 'Gem::GemRunner.new.run(ARGV)',
           *%w[install --local --no-document --no-user-install --install-dir gems polykern.gem])
      FileUtils.cp(File.join(ROOT, 'examples/saxpy.rb'), folder)
      assert_equal "y[-1] = 1999.0\ny[0...4] = [1.0, 3.0, 5.0, 7.0]\n", ruby('-e', REPORT)

      # NVRTC is no part of the gem, and may be in the checkout's virtual environment.
      loaded = File.read("#{folder}/loaded").scan(%r{/\S+}).grep_v(/libnvrtc/)
      assert_empty(loaded.select { |path| path.start_with?("#{ROOT}/", File.dirname(LIBRARY)) })
      refute_empty loaded.grep(%r{\A#{Regexp.escape(folder)}/.*/libpolykern\.so})
      %w[NOTICE.md licenses/LGPL-2.1.txt sig/polykern.rbs].each do |name|
        refute_empty Dir["gems/gems/polykern-*/#{name}", base: folder]
      end
    end
  end

  private

  def ruby(*arguments)
    env = { 'GEM_HOME' => "#{@folder}/gems", 'RUBYLIB' => nil, 'LD_LIBRARY_PATH' => nil }
    output, errors, status = Open3.capture3(env, RbConfig.ruby, *arguments, chdir: @folder)
    assert_predicate status, :success?, output + errors
    output
  end
end
