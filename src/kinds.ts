export * from '@keelson/resource/kinds';
