# What `cmake --install` and CPack put where.
#
# The folders under the prefix are fixed, since recon finds its server at ../libexec/recon from
# itself. That also lets an installed tree be moved.

set(packaging ${PROJECT_SOURCE_DIR}/packaging)
set(documents share/doc/recon)

# "programs" is all that an image needs. The notices are as scripts/fetch-nats took them from Debian.
install(TARGETS recon RUNTIME DESTINATION bin COMPONENT programs)
install(FILES ${packaging}/copyright DESTINATION ${documents} COMPONENT programs)
if(EXISTS ${fetched_server})
  install(PROGRAMS ${fetched_server} DESTINATION libexec/recon COMPONENT programs)
  install(DIRECTORY ${RECON_DEPS}/notices DESTINATION ${documents} COMPONENT programs)
endif()

install(FILES README.md LICENSE DESTINATION ${documents} COMPONENT extras)
install(DIRECTORY docs DESTINATION ${documents} COMPONENT extras)

# Links keep the manual's references to these folders, and theirs to it, as in the checkout.
function(recon_install_link folder name target)
  set(link ${PROJECT_BINARY_DIR}/generated/links/${name})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated/links)
  file(CREATE_LINK ${target} ${link} SYMBOLIC)
  install(FILES ${link} DESTINATION ${folder} COMPONENT extras)
endfunction()
recon_install_link(share/recon docs ../doc/recon/docs)
foreach(folder examples dashboards k8s proto)
  install(DIRECTORY ${folder} DESTINATION share/recon COMPONENT extras OPTIONAL
    PATTERN recon-data EXCLUDE)
  recon_install_link(${documents} ${folder} ../../recon/${folder})
endforeach()

# Written when installing, so that a plain build has no further step.
function(recon_install_completion shell folder name)
  set(script ${PROJECT_BINARY_DIR}/generated/completion.${shell})
  install(CODE "execute_process(COMMAND \"$<TARGET_FILE:recon>\" completion ${shell}
    OUTPUT_FILE \"${script}\" COMMAND_ERROR_IS_FATAL ANY)" COMPONENT extras)
  install(FILES ${script} DESTINATION share/${folder} RENAME ${name} COMPONENT extras)
endfunction()
recon_install_completion(bash bash-completion/completions recon)
recon_install_completion(fish fish/vendor_completions.d recon.fish)
recon_install_completion(zsh zsh/site-functions _recon)

# "service" has absolute paths, so only the .deb has it.
install(FILES ${packaging}/recon.service DESTINATION lib/systemd/system
  COMPONENT service EXCLUDE_FROM_ALL)
install(FILES ${packaging}/recon.yaml DESTINATION /etc/recon COMPONENT service EXCLUDE_FROM_ALL)
install(FILES ${packaging}/recon.env DESTINATION /etc/recon PERMISSIONS OWNER_READ OWNER_WRITE
  COMPONENT service EXCLUDE_FROM_ALL)
# Debian's zsh looks in another folder under /usr than under /usr/local.
install(CODE [[
  set(zsh "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/share/zsh")
  file(RENAME "${zsh}/site-functions" "${zsh}/vendor-completions")]]
  COMPONENT service EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_CMAKE_PROJECTS
  ${PROJECT_BINARY_DIR} recon ALL /
  ${PROJECT_BINARY_DIR} recon service /)
set(CPACK_PROJECT_CONFIG_FILE ${packaging}/debian/settings.cmake)
include(CPack)
