"""Imports inside a function and those for type checking alone count too."""

import grimp


def test_no_module_of_the_settings_is_part_of_an_import_circle():
    graph = grimp.build_graph("recqual", cache_dir=None)
    circles = [
        (module, imported)
        for module in graph.find_descendants("recqual.core.config")
        for imported in graph.find_modules_directly_imported_by(module)
        if imported == module or graph.chain_exists(imported, module)
    ]
    assert circles == []
