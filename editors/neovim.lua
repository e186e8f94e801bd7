-- For init.lua, in Neovim 0.11 or later.
vim.filetype.add({ extension = { tile = "tile" } })
vim.lsp.config("tilec", { cmd = { "tilec", "lsp" }, filetypes = { "tile" } })
vim.lsp.enable("tilec")
vim.api.nvim_create_autocmd("FileType", {
  pattern = "tile",
  callback = vim.schedule_wrap(function(event)
    vim.bo[event.buf].syntax = "rust" -- Neovim reads no TextMate grammar, and these colours come close
    vim.bo[event.buf].commentstring = "// %s"
  end),
})
