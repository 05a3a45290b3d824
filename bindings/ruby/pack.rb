# frozen_string_literal: true

# usage: ruby pack.rb VERSION LIBRARY GEM
#
# The gem carries a built libpolykern, and the source of the extension, which is compiled for
# whichever Ruby installs it.
require 'fileutils'
require 'rubygems/package'
require 'tmpdir'

version, library, gem = ARGV
root = File.expand_path('../..', __dir__)
gem = File.expand_path(gem)

Dir.mktmpdir do |stage|
  FileUtils.cp_r(%w[ext lib sig].map { |name| File.join(__dir__, name) }, stage)
  documents = %w[NOTICE.md licenses docs/guide/ruby.md]
  FileUtils.cp_r(documents.map { |name| File.join(root, name) }, stage)
  FileUtils.cp(File.join(root, 'include/polykern.h'), File.join(stage, 'ext'))
  FileUtils.cp(library, File.join(stage, 'ext/libpolykern.so.0'))

  Dir.chdir(stage) do
    specification = Gem::Specification.new('polykern', version) do |spec|
      spec.summary = 'Device arrays and CUDA kernels as ordinary Ruby objects'
      spec.authors = ['The polykern contributors']
      spec.platform = 'x86_64-linux'
      spec.required_ruby_version = '>= 3.1'
      spec.files = Dir['**/*'].select { |path| File.file?(path) }
      spec.extensions = ['ext/extconf.rb']
    end
    Gem::DefaultUserInteraction.use_ui(Gem::SilentUI.new) do
      Gem::Package.build(specification, false, false, gem)
    end
  end
end
